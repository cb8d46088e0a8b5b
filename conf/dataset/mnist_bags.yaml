_target_: fewlabel.datasets.digit_bags.mnist_bags
name: mnist_bags
budget: 50
bag_size: 10  # the mean of a normal distribution, rounded to at least 1
bag_spread: 2  # its standard deviation
target: 9  # a bag is positive if it holds this digit
n_train: 400  # bags a fold
n_test: 200
test_images: test  # "train" leaves MNIST's test images unseen, for developing settings
