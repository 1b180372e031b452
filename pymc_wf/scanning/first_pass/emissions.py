"""The probability of a sample at each node of a grid, in tables, as many loci have the same counts."""

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.grid import FrequencyGrid
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.quick_math import NEGLIGIBLE

MAX_N = 2**21 - 1  # so that a sample's kind, size and count fit one integer
MAX_POOL = 2000  # beyond which a pool is replaced by the beta law with its variance
ROWS_AT_ONCE = 1000  # of a table, so that the work on them fits in a few tens of megabytes


class Emissions:
    """Gives each distinct sample a code, and fills a table's rows as they are first needed.

    A sample's kind is its pool, its two error rates, and whether it has the first date's overdispersion. Its
    key packs that kind, its size and its count into one integer, with 21 bits for each of the last two.
    """

    def __init__(self, panel: Panel, model: LocusModel) -> None:
        first_date = np.broadcast_to(
            panel.first_date & (model.first_date_overdispersion > 0), panel.pools.shape
        )
        described = np.stack([panel.pools, *panel.errors, first_date], axis=-1).reshape(-1, 4)
        self.kinds, kind = np.unique(described, axis=0, return_inverse=True)
        self.kind = kind.reshape(panel.pools.shape)
        self.overdispersions = model.overdispersion_at(self.kinds[:, 3])
        self.keys = pd.Index([], dtype=np.int64)
        self.tables: dict[tuple[int, int], tuple[np.ndarray, Floats]] = {}

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table, _ in self.tables.values())

    def codes(self, n: Ints, found: Ints) -> Ints:
        local, distinct = pd.factorize((self.kind << 42 | n << 21 | found).ravel())
        if (new := distinct[self.keys.get_indexer(distinct) < 0]).size:
            self.keys = self.keys.append(pd.Index(new))
        return self.keys.get_indexer(distinct)[local].reshape(n.shape)

    def table(self, grid: FrequencyGrid, codes: Ints) -> tuple[np.ndarray, Floats]:
        """Rows with a maximum of 1, and the logs of their scales. Only those of `codes` need be filled."""
        name = grid.count, grid.crowding
        table, scales = self.tables.get(name, (np.empty((0, grid.count), np.float32), np.empty(0)))
        if len(table) < len(self.keys):
            spare = len(self.keys) * 5 // 4 - len(table)
            table = np.pad(table, ((0, spare), (0, 0)))
            scales = np.pad(scales, (0, spare), constant_values=np.nan)
            self.tables[name] = table, scales
        missing = np.unique(codes[np.isnan(scales[codes])])
        keys = self.keys.to_numpy()[missing]
        for kind in np.unique(keys >> 42):
            rows = missing[keys >> 42 == kind]
            pool = int(self.kinds[kind, 0])
            in_pool = self._pool_matrix(grid.x, pool) if 0 < pool <= MAX_POOL else None
            for part in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
                table[part], scales[part] = self._rows(self.keys.to_numpy()[part], grid.x, pool, in_pool)
        return table, scales

    @staticmethod
    def _pool_matrix(x: Floats, pool: int) -> Floats:
        copies = np.arange(pool + 1)[:, None]
        ways = -np.log1p(pool) - special.betaln(copies + 1, pool - copies + 1)
        logs = ways + _log_calls(np.full_like(copies, pool), copies, x, 0.0)
        return np.exp(np.maximum(logs, -200.0))

    def _rows(self, keys: Ints, x: Floats, pool: int, in_pool: Floats | None) -> tuple[Floats, Floats]:
        n = (keys >> 21 & MAX_N)[:, None]
        found = (keys & MAX_N)[:, None]
        errors = self.kinds[keys[0] >> 42, 1:3]
        overdispersion = self.overdispersions[keys[0] >> 42]
        if in_pool is None:
            correlation = 1 - (1 - overdispersion) * (1 - 1 / pool if pool else 1)
            logs = _log_calls(n, found, called_frequency(x, *errors), correlation)
        else:
            shares = called_frequency(np.linspace(0, 1, pool + 1), *errors)
            logs = _log_calls(n, found, shares, overdispersion)
        tops = logs.max(axis=1, keepdims=True)
        rows = np.exp(np.maximum(logs - tops, -200.0))
        if in_pool is not None:
            rows = rows @ in_pool
        peaks = rows.max(axis=1, keepdims=True)
        return np.maximum(rows / peaks, NEGLIGIBLE), (tops + np.log(peaks))[:, 0]


def _log_calls(n: Ints, found: Ints, p: Floats, correlation: float) -> Floats:
    """The binomial or beta-binomial log probability, without the binomial coefficient."""
    q = np.maximum(1 - p, 1e-100)
    p = np.maximum(p, 1e-100)
    if correlation < 1e-7:
        return found * np.log(p) + (n - found) * np.log(q)
    total = 1 / correlation - 1

    def rising(base: Floats, steps: Ints) -> Floats:
        distinct, which = np.unique(steps.ravel(), return_inverse=True)
        return (special.gammaln(base + distinct[:, None]) - special.gammaln(base))[which]

    return rising(total * p, found) + rising(total * q, n - found) - rising(np.array([total]), n)
