"""The contract that every method meets, and the wrappers that adapt estimators to it."""
