_target_: fewlabel.mil.baselines.dtfd.DTFD
_partial_: true
attention_width: 128
pseudo_bags: 5
