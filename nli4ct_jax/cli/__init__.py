"""The command line: flags, help and one function for each command."""
