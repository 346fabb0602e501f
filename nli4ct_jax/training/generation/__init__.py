"""More training claims: generated from the training trials' tables with exact labels, or rewritten from real ones."""
