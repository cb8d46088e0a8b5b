_target_: fewlabel.encoders.embedding.PretrainedEmbedding
model: null  # a model of timm or sentence-transformers, by name or as a folder; a+b joins two
size: null  # the side that images are scaled to; null takes the model's own, but 224 if that is over 384
small_side: 64  # the side for a bag's patches that are no larger
accelerator: ${trainer.accelerator}
arguments: {}  # what the model's page gives timm.create_model
precision: null  # 16-mixed on a GPU, and 32 on a CPU; or either, or bf16-mixed
preprocessing: {}  # replaces a timm model's interpolation, crop_pct, crop_mode, mean or std
prompt: null  # what is put before each text; null takes the model's own
default_for:
  bags: {model: timm/resnet18.a1_in1k}
  images: {model: timm/vit_small_patch14_dinov2.lvd142m+timm/resnet18.a1_in1k, size: 168}
  text: {model: intfloat/e5-small-v2}
  other_languages: {model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
