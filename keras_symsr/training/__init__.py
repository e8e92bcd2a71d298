"""Training from a folder of images."""
