"""Runs a table of experiments, and reports it beside the published figures."""
