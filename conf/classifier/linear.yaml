# Logistic, ridge or Cox regression, by the outcome.
defaults:
  - logistic
