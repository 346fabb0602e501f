"""From trained runs to probabilities, and from probabilities to decisions."""
