"""Reading users' tables and bags."""
