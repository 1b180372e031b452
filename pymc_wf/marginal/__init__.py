"""The likelihood of the counts with the path integrated out; nothing here knows of PyMC.

The probability h(x) of the later counts, given the frequency now, is carried from the last sample
to the start: multiply by an emission, apply exp(Δ·generator), repeat.

h is held at nodes evenly spaced in the angle, and differentiated by 17-point stencils (`grid`).
A stencil sees only its neighbours, so its error is relative to the local size of h. A global
polynomial's error is relative to the largest value, and swamps the answer wherever the data
contradict the parameters. The exponential is a Chebyshev series, cut into steps short enough that
little cancels (`evolve`). The whole recursion (`sweep`) is repeated on finer grids until two
agree (`refine`), and its transpose gives the gradient and the frequencies' posterior.
"""
