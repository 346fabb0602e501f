"""Flag files, the tables of the papers, and benchmarks. Run its modules from the root of the repository."""
