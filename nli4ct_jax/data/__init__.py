"""Claims, trials and predictions: their records and their files. Nothing here imports JAX."""
