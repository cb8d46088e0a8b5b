_target_: fewlabel.datasets.tables.bundled_table
name: wine
budget: 50
table: wine
