_target_: fewlabel.data.builtin_tables.pima
name: pima
budget: 50
positive: "1"  # diabetic
