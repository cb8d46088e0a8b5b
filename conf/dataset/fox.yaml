_target_: fewlabel.datasets.classic_bags.animal
name: fox
budget: 20
animal: fox
