"""The signs that cases are not independent: they are of one subject, or follow each other in time."""
