_target_: fewlabel.datasets.classic_bags.musk
name: musk1
budget: 20
version: musk1
