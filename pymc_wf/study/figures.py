"""What the library's figures share: their colours and their frame."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f6fa8", "#c8601a", "#8a8a8a"


def open_axes(ax: Axes | None, width: float = 8.0) -> Axes:
    ax = ax or plt.subplots(figsize=(width, 3.8), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax
