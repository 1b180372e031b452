"""The PyMC step methods."""
