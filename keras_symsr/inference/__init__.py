"""Upscaling arrays, files and folders."""
