_target_: sklearn.ensemble.HistGradientBoostingClassifier
min_samples_leaf: 2  # with scikit-learn's 20, fewer than 40 labels allow no split
max_features: 0.3  # of the columns at each split
early_stopping: false
for_outcome:
  number:
    _target_: sklearn.ensemble.HistGradientBoostingRegressor
    min_samples_leaf: 5
    max_features: 0.3
    max_depth: 3
    early_stopping: false
  survival:
    _target_: sklearn.ensemble.HistGradientBoostingRegressor
    loss: poisson
    learning_rate: 0.03
    min_samples_leaf: 5
    max_features: 0.3
    max_depth: 2
    early_stopping: false
