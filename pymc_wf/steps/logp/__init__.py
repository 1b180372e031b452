"""The rest of a PyMC model as one compiled function, and which of its terms depend on what.

The chain calls that function for every proposal. `target.Target` is the entry point.
"""
