"""The names of what a result holds, besides the model's parameters and their axes."""

FREQUENCY = "frequency"
COUNTS = "frequency_counts"
TRAJECTORY = "frequency_trajectory"
GRID = "frequency_grid"
ANCESTRY = "ancestry"
SHARES = "ancestry_share"
PATH_DATE = "path_date"
OBSERVATION = "observation"
FOUNDER = "founder"
TOTAL = "s_total"

# A user's column cannot lend one of these names to an axis.
TAKEN = (
    *(FREQUENCY, COUNTS, TRAJECTORY, GRID, ANCESTRY, SHARES, PATH_DATE, OBSERVATION, FOUNDER, TOTAL),
    *("chain", "draw", "sample", "replicate", "n", "lost", "fixed"),
)
