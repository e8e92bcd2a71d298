"""Runs the networks that this package builds, on the CPU and without Keras. See docs/design.md."""
