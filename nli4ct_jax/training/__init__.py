"""The train step, the loop around it, and the run folder that it fills."""
