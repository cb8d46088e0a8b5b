_target_: fewlabel.data.builtin_tables.uci_table
name: sonar
budget: 50
table: sonar
positive: M  # mines
