"""What models learn from and are scored on: pairs of pictures, degradations and drawn scenes."""
