"""What follows a scan: its independent signals, their likely causes, and selection on traits.

| | job |
|---|---|
| `regions` | a finished scan, and its data read again where it found something |
| `linkage` | how the loci of a region are correlated, and so how their scores are |
| `signals`, `candidates` | which loci one signal explains, and which of them could be its cause |
| `peaks`, `plots` | the table of peaks, and pictures |
| `matching` | effects on traits, aligned with the loci |
| `gradient`, `trait_scores`, `polygenic` | each trait's selection, its score through time, their table |
"""
