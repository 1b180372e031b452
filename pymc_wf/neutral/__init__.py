"""The neutral diffusion at ρ = 1: its transition kernel and exact draws, at any span.

`kernel`, `draws` and `lineages` are the entry points. They take angles u = 2·arcsin√x and rates
θ > 0, can be called from compiled code, and do not allocate. docs/diffusion.md outlines the methods.
"""
