"""A trained model, and the folder in which it is kept."""
