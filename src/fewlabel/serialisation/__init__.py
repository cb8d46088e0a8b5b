"""Fitted parts as JSON and arrays, and back again from every released format."""
