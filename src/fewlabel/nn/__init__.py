"""Training networks: the loop and the devices."""
