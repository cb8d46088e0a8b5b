_target_: fewlabel.datasets.tables.uci_table
name: ionosphere
budget: 50
table: ionosphere
positive: b  # bad returns
