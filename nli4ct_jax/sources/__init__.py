"""Reads trials and claims from their files and from the registry. Text is parsed here, and nowhere later."""
