"""Kernels for CPUs, and the choice among them. Vectors run along the channels."""
