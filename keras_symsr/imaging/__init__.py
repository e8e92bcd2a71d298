"""Arithmetic on pictures in NumPy: the group, resizing, strips, metrics and contact sheets."""
