_target_: fewlabel.datasets.digit_bags.digit_bags
name: digit_bags
budget: 50
bag_size: 10
bag_spread: 2
target: 9
n_train: 200
n_test: 100
