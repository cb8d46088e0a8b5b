_target_: fewlabel.datasets.colon.colon_cancer
name: colon_cancer
budget: 22
path: null  # an archive or unpacked folder; null looks in FEWLABEL_DATA
