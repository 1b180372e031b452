"""Maximum-likelihood selection at each of many loci, in flat memory. `scan` is the entry point."""
