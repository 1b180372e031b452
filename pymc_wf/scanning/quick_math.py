"""A logarithm and an exponential in single precision that the compiler can vectorise, unlike the library's.

A float's bits, as an integer, are 127 + its exponent + m, in units of `_ONE`, where 1 + m is its mantissa.
Its log₂ has log₂(1 + m) in place of m. Polynomials make up the difference, and are exact at both ends.
"""

import math

import numpy as np

from pymc_wf._numba import jit_vector

NEGLIGIBLE = 1e-18  # the product of two such numbers is not subnormal in single precision, which is slow

_ONE = 2**23  # a single-precision mantissa has 23 bits
_M = np.linspace(0, 1, 101)[1:-1]  # the mantissas at which the polynomials are fitted
LOG_UNIT = np.float32(math.log(2.0) / _ONE)


def _arch(heights: np.ndarray) -> np.ndarray:
    """The terms of m⁵ down to m in a polynomial that fits these heights at `_M`, and is 0 at 0 and 1."""
    return np.polymul(np.polyfit(_M, heights / (_M - _M**2), 3, w=np.sqrt(_M - _M**2)), [-1, 1])


_LOG = tuple((_arch(np.log2(1 + _M) - _M) / float(_ONE) ** np.arange(4, -1, -1)).astype(np.float32))
_EXP = tuple(np.polyadd(_arch(2**_M - 1 - _M), [1]).astype(np.float32))


@jit_vector
def _polynomial(terms: tuple[np.float32, ...], m: np.float32) -> np.float32:
    return ((((terms[0] * m + terms[1]) * m + terms[2]) * m + terms[3]) * m + terms[4]) * m


@jit_vector
def quick_log(value: np.float32) -> np.float32:
    """In units of `LOG_UNIT`, to 3e-5, of a normal number."""
    bits = np.float32(value).view(np.int32)
    m = np.float32(np.int32(bits & (_ONE - 1)))
    return np.float32(np.int32(bits - 127 * _ONE)) + _polynomial(_LOG, m)


@jit_vector
def quick_exp(log: np.float32) -> np.float32:
    """To 1e-5 of itself, for a `log` between −80 and 80."""
    power = log * np.float32(1 / math.log(2.0))
    whole = np.floor(power)
    scale = np.int32((np.int32(whole) + 127) * _ONE).view(np.float32)
    return scale + scale * _polynomial(_EXP, power - whole)
