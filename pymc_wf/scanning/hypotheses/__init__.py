"""The tests at each locus, their search over s, and the calibration of their p-values."""
