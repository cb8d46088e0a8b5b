"""A study's stored results: what they hold, how they are kept, and how they are found again."""
