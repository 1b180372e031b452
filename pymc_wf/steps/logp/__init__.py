"""The rest of a PyMC model as one compiled function, and which of its terms depend on what.

The chain calls that function for every proposal. `compiled.CompiledModel` is the entry point.
"""
