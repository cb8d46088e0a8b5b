"""Scoring a saved model on a labelled cohort."""
