"""The built-in datasets: finding or downloading their files, and reading them."""
