"""The Markov chain behind BridgeGibbs, in numba. It knows nothing of PyMC; `driver.Chain` is the entry point.

A path is held as its values at a few *pins*. The stretch from one pin to the next is a *cell*, which holds
the samples that fall in it and a few random *skeleton* points. Those points make an unbiased estimate of
the cell's weight under selection (`cells`), so a Metropolis step that uses the estimate is exact.

Every move proposes values for some pins, joins them by neutral bridges (`bridges`), and weighs the cells.
docs/method.md draws this and derives the moves.
"""
