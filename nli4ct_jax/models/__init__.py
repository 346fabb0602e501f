"""The encoder, its heads and their pretrained weights."""
