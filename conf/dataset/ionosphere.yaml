_target_: fewlabel.data.builtin_tables.uci_table
name: ionosphere
budget: 50
table: ionosphere
positive: b  # bad returns
