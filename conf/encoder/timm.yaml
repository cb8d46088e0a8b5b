_target_: fewlabel.mil.backbones.Timm
model: timm/resnet18.a1_in1k  # by its name on the Hub, or as a folder
side: null  # to which images are scaled; null leaves them as they are
frozen: 0.0  # the share of the weights, from the input, that are not trained
encoder_rate: 0.1  # its learning rate, relative to that of the other layers
