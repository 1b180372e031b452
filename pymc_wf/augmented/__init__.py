"""A finite set of knots that stands exactly for a whole path, so that a Markov chain can sample it.

`density` defines the knots and their joint density, `trajectory` fills in the path between them, and
`rejection` is the thesis's sampler for them. The fast sampler is :mod:`pymc_wf.chain`.
"""
