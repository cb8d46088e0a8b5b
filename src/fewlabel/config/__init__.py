"""From config files and settings to datasets, methods and protocols.

`compose` (the command line) and `arguments` (a Python call) each make a `job.Job` for every combination of settings.
`data` makes a job's dataset and protocol, and `candidates` its method.
"""
