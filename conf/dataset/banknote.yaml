_target_: fewlabel.datasets.tables.uci_table
name: banknote
budget: 50
table: banknote
positive: "1"  # forged
