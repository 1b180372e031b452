"""A study as its author states it, in natural units: the one description behind every entry point.

`options` holds the choices and their defaults, `samples` reads the rows of a table, and `design` checks the
two against each other and converts them to diffusion units. `fit`, `build_model`, `scan` and the command
all come through here, so an option means the same in each.
"""
