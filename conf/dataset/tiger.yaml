_target_: fewlabel.data.classic_bags.animal
name: tiger
budget: 20
animal: tiger
