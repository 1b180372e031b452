"""The diffusion as an object of study, in NumPy: densities, hitting times, estimators and K alleles.

`diffusion.Diffusion` is the entry point for two alleles.
"""
