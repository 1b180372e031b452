"""Rows in groups, as whole-number codes from 0 up. This is pandas' groupby, at NumPy's speed."""

import numpy as np
import pandas as pd


def codes_of(column: pd.Series | np.ndarray) -> np.ndarray:
    """A code for each distinct value, in order of appearance."""
    return pd.factorize(column, use_na_sentinel=False)[0]


def combined(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """One code for each combination of codes."""
    for codes in others:
        first = pd.factorize(first * (codes.max() + 1) + codes)[0]
    return first


def of_each(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, the value in one of its rows."""
    found = np.zeros(codes.max() + 1, values.dtype)
    found[codes] = values
    return found


def varies(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, whether its rows have several values."""
    return np.bincount(codes, of_each(codes, values)[codes] != values) > 0


def distinct_in_each(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, how many distinct values its rows have. The values are codes too."""
    return np.bincount(of_each(combined(codes, values), codes))


def comes_again(codes: np.ndarray) -> np.ndarray:
    """Which rows have the code of an earlier row."""
    return pd.Series(codes).duplicated().to_numpy()


def makes_groups(locus: np.ndarray, column: np.ndarray) -> bool:
    """Whether a column makes groups within a locus. One with a name for each row does not."""
    return bool(varies(locus, column).any()) and combined(locus, column).max() + 1 < len(column)
