"""The Markov chain behind BridgeGibbs, in numba; it knows nothing of PyMC.

Its target is the augmented density of :mod:`pymc_wf.augmented.density` times the *terms* of a compiled model
function. `driver.Chain` is the entry point, and docs/method.md derives the moves.
"""
