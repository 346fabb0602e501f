"""Model-written abstracts on real trials. Their figures that no record holds are made up: do not cite them."""
