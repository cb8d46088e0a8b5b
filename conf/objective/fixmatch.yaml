_target_: fewlabel.mil.objectives.fixmatch.FixMatch
_partial_: true
confidence: 0.95  # from which a prediction becomes a label
unlabelled_weight: 1.0
strong_augment: 3.0  # of features, relative to the weak view; images get RandAugment and Cutout
unlabelled_batch_size: 56  # seven for each labelled bag of a usual step
