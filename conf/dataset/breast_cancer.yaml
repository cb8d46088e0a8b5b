_target_: fewlabel.datasets.tables.bundled_table
name: breast_cancer
budget: 50
table: breast_cancer
positive: malignant
