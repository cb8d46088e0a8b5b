_target_: fewlabel.datasets.tables.bundled_table
name: digits
budget: 50
table: digits
