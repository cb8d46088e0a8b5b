_target_: fewlabel.mil.vae_embedding.VAEEmbedding
latent: 32
trainer: ${trainer}
