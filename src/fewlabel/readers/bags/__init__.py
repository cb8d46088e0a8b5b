"""Finding bags, and matching them to their labels."""
