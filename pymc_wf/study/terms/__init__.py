"""The parts of a model. Each term owns some parameters, and says what they do to the process or the samples.

A new parameter is one term, or a few lines of one. Engines, reports and plots learn of it from its
`Parameter`.
"""
