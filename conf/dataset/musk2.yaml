_target_: fewlabel.datasets.classic_bags.musk
name: musk2
budget: 20
version: musk2
