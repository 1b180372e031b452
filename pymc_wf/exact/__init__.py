"""Exact random draws under selection: forward paths, bridges and the stationary law.

Each is made by rejection from the neutral draws of :mod:`pymc_wf.neutral`, so there is no time step.
"""
