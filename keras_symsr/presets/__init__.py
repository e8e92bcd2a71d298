"""The pretrained models: their records, their files, and `load`."""
