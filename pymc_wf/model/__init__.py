"""What every engine agrees on: the diffusion, its epochs, its start, its samples, and their checks.

Everything here is in diffusion units, apart from `units`, which converts to them. docs/model.md states
the conventions.
"""
