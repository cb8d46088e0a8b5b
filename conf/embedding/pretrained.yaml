_target_: fewlabel.encoders.embedding.PretrainedEmbedding
model: null  # of timm or sentence-transformers, by name or as a folder; a+b joins two; null takes default_for
size: null  # the side that images are scaled to; null takes small_side for patches up to that, else the model's own
small_side: 64
accelerator: ${trainer.accelerator}
arguments: {}  # of a timm model's constructor, such as {init_values: 1.0e-5, dynamic_img_size: true} for UNI
precision: null  # 16-mixed on a GPU, and 32 on a CPU; or either, or bf16-mixed
preprocessing: {}  # in place of a timm model's own, such as {crop_mode: squash}
prompt: null  # before each text; null takes the model's own
default_for:
  bags: {model: timm/resnet18.a1_in1k}
  images: {model: timm/vit_small_patch14_dinov2.lvd142m+timm/resnet18.a1_in1k, size: 168}
  text: {model: intfloat/e5-small-v2}
  other_languages: {model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
