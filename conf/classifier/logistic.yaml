_target_: sklearn.linear_model.LogisticRegression
max_iter: 1000
