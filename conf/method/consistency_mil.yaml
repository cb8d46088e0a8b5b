defaults:
  - ad_mil
  - _self_

_target_: fewlabel.mil.consistency.ConsistencyMIL
unlabelled: used
# lse or noisy_or where one instance decides, and mean where the whole bag does. null is lse for two classes of images.
pooling: null
consistency: 1.0  # the weight of the teacher's labels
confidence: 0.9  # that the teacher needs
start_accuracy: 0.85  # on the labelled bags, before which the teacher is not listened to
