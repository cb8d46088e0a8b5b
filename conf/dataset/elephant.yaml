_target_: fewlabel.data.classic_bags.animal
name: elephant
budget: 20
animal: elephant
