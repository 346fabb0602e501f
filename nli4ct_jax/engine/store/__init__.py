"""Run folders: their manifests, checkpoints and weights, and what is exported from them."""
