"""The types that pass between stages, and what every stage needs of files, errors and progress."""
