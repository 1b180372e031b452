"""The backward recursion on the log scale, for where h is too steep for any affordable grid.

Large samples make h narrow, and counts that contradict the parameters put the answer thousands of log units
down its side. Its logarithm stays smooth in the log odds all the same, so a few hundred nodes hold it at any
n and Nₑ (`table`). Time goes in short steps. Selection moves the nodes along its deterministic flow, and
drift and mutation are an average with positive weights (`averages`), so that nothing ever cancels. The steps
are symmetric in time, which lets sweeps with more and more of them be extrapolated to the diffusion
(`sweep`).
"""
