"""One locus in people of mixed ancestry, whose changing shares would otherwise pass for selection.

Each ancestry has a frequency path of its own, and a person's call is a draw from Σₖ qₖ·Xₖ(t), where q are
that person's proportions. The paths cannot be integrated out one at a time, so BridgeGibbs samples them.
"""
