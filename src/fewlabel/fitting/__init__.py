"""Training one method on all the data, to make a model."""
