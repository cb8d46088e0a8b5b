"""Classifiers and pseudo-labellers for rows, as scikit-learn estimators."""
