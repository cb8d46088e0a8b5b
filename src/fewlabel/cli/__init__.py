"""The command line: it parses the arguments, calls `api`, and prints what comes back."""
