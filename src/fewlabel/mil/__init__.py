"""Multiple-instance networks and their LightningModules."""
