_target_: fewlabel.data.builtin_tables.uci_table
name: banknote
budget: 50
table: banknote
positive: "1"  # forged
