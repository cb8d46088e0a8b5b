_target_: fewlabel.datasets.classic_bags.animal
name: elephant
budget: 20
animal: elephant
