# The ceiling: the classifier with every training label revealed.
role: classifier
unlabelled: revealed
