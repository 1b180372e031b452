"""A result of fit_lineages as tables, in words and in figures."""
