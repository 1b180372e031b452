"""The likelihood of the counts with the path integrated out; nothing here knows of PyMC.

The probability h(x) of the later counts, given the frequency now, is carried from the last sample to the
start: multiply by an emission, apply exp(Δ·generator), repeat. `likelihood` is the way in, and takes a
`batch`.

There are two ways to do it, each refined until two attempts agree.

- Usually h is held at nodes that crowd towards the ends (`grid`, `resolution`), and the exponential is a
  Chebyshev series in 17-point stencils (`evolve`). That recursion (`backward`) is repeated on finer grids
  (`refine`). Its transpose (`forward`) gives the gradient.
- Where h is too narrow or too steep for that, `logscale` carries its logarithm. This takes tens of times as
  long as an easy case, but hardly longer for a harder one.

`smoothing`, `paths` and `transition` get from the same recursions the posterior of the path and the
transition density.
"""
