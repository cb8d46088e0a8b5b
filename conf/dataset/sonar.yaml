_target_: fewlabel.datasets.tables.uci_table
name: sonar
budget: 50
table: sonar
positive: M  # mines
