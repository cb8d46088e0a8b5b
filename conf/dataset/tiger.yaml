_target_: fewlabel.datasets.classic_bags.animal
name: tiger
budget: 20
animal: tiger
