_target_: fewlabel.datasets.tables.moons
name: moons
budget: 50
n_rows: 1000
noise: 0.07
