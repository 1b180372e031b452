"""Readers that turn users' files into one tidy table: `locus`, `time`, `n`, `count` and any extras.

Every cell that is used is understood, or a ValueError names the file, the line and the value. What a reader
decides or leaves out goes to the `pymc_wf` logger and to the table's ``attrs["notes"]``.

Tables: `layout` finds the header and makes a `sheet`, and `tidy` reads its `loci`, its `samples` and `dates`,
and its `counts` or `genotypes`. `series` checks that rows may be pooled.

Files of many loci: each format is a `source` of `blocks`, dated by a table of `samples`. Those that hold
genotype `calls` share the rules of `ploidy` with the tables.
"""
