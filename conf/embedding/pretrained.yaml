_target_: fewlabel.mil.pretrained.PretrainedEmbedding
model: timm/resnet18.a1_in1k  # any timm model
size: null  # the side that images are scaled to; null takes 64 for small patches, else the model's own
