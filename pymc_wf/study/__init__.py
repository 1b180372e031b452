"""A study as its author states it, in natural units: the one description behind every entry point.

| modules | job |
|---|---|
| `options`, `refusals` | the choices, their defaults and their help; what each engine cannot do |
| `columns`, `repeats`, `samples`, `counts` | a table's rows, laid out by series and date |
| `parameters`, `priors`, `terms/` | what is unknown, and what each unknown does |
| `model` | samples and terms together, in the form that the engines take |
"""
