"""From a file to a table's raw cells."""
