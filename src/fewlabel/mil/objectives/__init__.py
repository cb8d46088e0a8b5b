"""What a multiple-instance network minimises. Each objective goes with any aggregator, and with the others."""
