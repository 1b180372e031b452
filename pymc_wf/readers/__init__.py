"""Readers that turn users' files into one tidy table: `locus`, `time`, `n`, `count` and any extras.

Every cell that is used is understood, or a ValueError names the file, the line and the value. What a reader
decides or leaves out goes to the `pymc_wf` logger and to the table's ``attrs["notes"]``.

| part | job |
|---|---|
| `sheets/` | any table as it was typed: its lines, header, cells and dates |
| `samples`, `archives`, `replicates` | what is known of each sample besides its alleles |
| `ploidy`, `chromosomes`, `likelihoods` | how many chromosomes a call stands for, and how sure it is |
| `series` | whether rows may be pooled |
| `tables/` | counts and genotypes in a table |
| `genomes/`, `blocks` | files of many loci, read a block at a time |
| `sizes` | histories of population size |
"""
