"""Readers that turn users' files into one tidy table: `locus`, `time`, `n`, `count` and any extras.

A bad row raises ValueError with the file, the line and the value. What a reader decides (which allele it
counts) or leaves out (samples with no date) goes to the `pymc_wf` logger.
"""
