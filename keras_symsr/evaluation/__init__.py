"""Scores and pictures for comparing models."""
