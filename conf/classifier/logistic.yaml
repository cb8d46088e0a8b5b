_target_: sklearn.linear_model.LogisticRegression
max_iter: 1000
for_outcome:
  number: &counterpart
    _target_: fewlabel.tabular.linear.Linear
    penalty: null
  survival: *counterpart
