"""What to label next, and how to keep the scores honest once a model has chosen labels."""
