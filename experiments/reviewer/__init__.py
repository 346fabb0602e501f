"""Measures the checker as a reviewer would use it, on claims with known answers about real registry records."""
