"""Check claims against clinical trial reports, in JAX."""
