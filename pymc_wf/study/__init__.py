"""A study as its author states it, in natural units: the one description behind every entry point.

`options` holds the choices, their defaults and their help. `design` checks them against a table of samples
and converts them to diffusion units. `fit`, `build_model`, `scan` and the command all come through here,
so an option means the same in each.
"""
