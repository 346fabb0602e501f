"""From a claim and its lines to examples, and from examples to batches."""
