defaults:
  - ad_mil
  - _self_

_target_: fewlabel.mil.ssmilvae.SemiSupervisedMILVAE
unlabelled: used
weighting: label  # alpha weights the label's loss; with "bound" it weights the whole labelled bound (equation 10)
alpha: null  # a bound sums over every pixel and would swamp a single label
latent: 32
likelihood: null  # bernoulli, logistic or gaussian
kl_warmup: 0.3  # the share of training over which the KL term's weight rises to 1
