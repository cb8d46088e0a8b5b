"""Records of predictions, and the scores and verdicts that follow from them."""
