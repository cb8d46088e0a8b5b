_target_: sklearn.ensemble.HistGradientBoostingClassifier
min_samples_leaf: 2  # with scikit-learn's 20, fewer than 40 labels allow no split
max_features: 0.3  # of the columns at each split
early_stopping: false
