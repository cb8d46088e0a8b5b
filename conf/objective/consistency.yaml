_target_: fewlabel.mil.objectives.consistency.Consistency
_partial_: true
consistency: 1.0  # the weight of the teacher's labels
confidence: 0.9  # that the teacher needs
start_accuracy: 0.85  # on the labelled bags, before which the teacher is not listened to
start_epochs: 5  # over which that accuracy is averaged
teacher_decay: 0.97
strong_augment: 1.5  # on unlabelled instances, relative to the augmentation of labelled ones
unlabelled_batch_size: 16
