"""Files of many loci. Each format is a `source` of blocks, dated by a table of samples."""
