"""Rewrites of the graph that every device uses, and the choice of what fuses."""
