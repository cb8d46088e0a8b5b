"""What is predicted. Each kind of outcome is one object, which the other packages ask."""
