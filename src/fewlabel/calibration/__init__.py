"""Learning from held-out predictions what a model should tell its user."""
