"""Run folders: their records, checkpoints and weights, and what is exported from them."""
