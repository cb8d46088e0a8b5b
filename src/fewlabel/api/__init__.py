"""What fewlabel does, as the functions that docs/python.md shows. The command calls the same core.

The core is `planned_study` and `planned_fit`, which take plain objects. `from_jobs` makes those from settings.
"""
