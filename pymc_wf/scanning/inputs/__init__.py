"""What a scan starts from: its loci in parts, the layout of their samples, and the model of one locus."""
