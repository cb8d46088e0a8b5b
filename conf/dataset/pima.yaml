_target_: fewlabel.datasets.tables.pima
name: pima
budget: 50
positive: "1"  # diabetic
