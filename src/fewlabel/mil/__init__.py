"""Multiple-instance learning: encoders, aggregators, objectives, and the one learner that joins them."""
