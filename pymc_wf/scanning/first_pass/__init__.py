"""The quick likelihood of many loci in one population, on a grid of frequencies."""
