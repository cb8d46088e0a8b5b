_target_: fewlabel.mil.pretrained.PretrainedEmbedding
model: timm/resnet18.a1_in1k  # any timm model
size: null  # the side that images are scaled to; null takes small_side for patches up to that, else the model's own
small_side: 64
accelerator: ${trainer.accelerator}
