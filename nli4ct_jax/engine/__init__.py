"""Runs models: their inputs, devices, forward passes, ensembles and run folders."""
