name: wandb
project: null  # null takes WANDB_PROJECT, or else "fewlabel"
entity: null
images: false  # whether figures that show your own examples are sent too
