_target_: fewlabel.data.builtin_tables.bundled_table
name: wine
budget: 50
table: wine
