_target_: fewlabel.preprocessing.prototypes.PrototypeEmbedding
prototypes: 256
whitening: 0.25  # the power of its variance by which each principal axis is divided
sample: 10000  # instances that the prototypes are fitted on
