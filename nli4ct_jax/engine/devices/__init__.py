"""Where arrays live, and how batches reach them, on one host or many."""
