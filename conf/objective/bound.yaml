_target_: fewlabel.mil.objectives.bound.VariationalBound
_partial_: true
weighting: label  # alpha weights the label's loss; with "bound" it weights the whole labelled bound (equation 10)
alpha: null  # null takes the recipe's
latent: 32
likelihood: null  # bernoulli, logistic or gaussian; null takes the recipe's
kl_warmup: 0.3  # the share of training over which the KL term's weight rises to 1
unlabelled_batch_size: 8
schedule: short  # or paper: first the auto-encoder alone, over all bags; or joint: equation 10 over all in each epoch
