_target_: fewlabel.data.classic_bags.animal
name: fox
budget: 20
animal: fox
