_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 100
for_outcome:
  number:
    _target_: sklearn.ensemble.RandomForestRegressor
    n_estimators: 100
  survival:
    _target_: sklearn.ensemble.RandomForestRegressor
    n_estimators: 100
    criterion: poisson
    min_samples_leaf: 5
    max_features: sqrt
