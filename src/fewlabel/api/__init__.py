"""What the commands do, as functions. docs/python.md shows them at work."""
