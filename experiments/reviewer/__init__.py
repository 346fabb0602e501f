"""Model-written claims in a reviewer's wording, for measuring the checker. Nothing is trained on them."""
