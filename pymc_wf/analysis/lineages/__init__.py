"""Fits, forecasts and simulations of many competing lineages."""
