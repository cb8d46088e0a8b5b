_target_: fewlabel.mil.pretrained.PretrainedEmbedding
model: timm/resnet18.a1_in1k  # any timm model
size: null  # the side that images are scaled to; null takes small_side for patches up to that, else the model's own
small_side: 64
accelerator: ${trainer.accelerator}
arguments: {}  # of the model's constructor, such as {init_values: 1.0e-5, dynamic_img_size: true} for UNI
precision: null  # 16-mixed on a GPU, and 32 on a CPU; or either, or bf16-mixed
