"""What every built-in estimator shares: its base class, its stable name, and what a fit may use."""
