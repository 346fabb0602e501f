"""Checks and times the project on a GPU or a TPU, with random weights and no network."""
