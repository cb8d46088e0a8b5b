"""Turning cells and instances into the numbers that a learner takes."""
