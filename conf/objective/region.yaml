_target_: fewlabel.mil.objectives.region.RegionLabels
_partial_: true
decides: null  # instance or bag; null lets the labels tell
region_weight: 1.0
region_batch_size: 128
region_instances: 6000
