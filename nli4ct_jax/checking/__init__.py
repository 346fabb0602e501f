"""Checks a claim: parts, retrieval, arithmetic, reading by the model, and their combination."""
