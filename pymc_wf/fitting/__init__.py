"""From a tidy table to a posterior in natural units.

`options` holds the user's choices, `samples` lays one locus out as arrays, `model` builds the PyMC model
and `run` samples it. `report` needs only the result, and so works on one reopened from a file.
"""
