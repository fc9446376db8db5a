"""Random numbers as pure functions of (replication, round, purpose).

With no generator state, replications can run side by side in vector registers and still get the
numbers that each would get alone. libm does not vectorise, so log, sine and cosine are series,
exact to about 1e-14.
"""

import math

import numpy as np

Bits = np.uint64

GOLDEN = Bits(0x9E3779B97F4A7C15)
ONE = Bits(0x3FF0000000000000)  # the bits of 1.0
ROOT_HALF = Bits(0x3FE6A09E667F3BCD)  # the bits of sqrt(1/2)
SHUFFLE_ROUNDS = 5

# What a draw is for. A policy may use POLICY and every number above it.
REWARD, ARM_ORDER, POLICY = range(3)


def mix(x: Bits) -> Bits:
    """SplitMix64's output function (Steele, Lea and Flood 2014): one-to-one on 64 bits."""
    x = (x ^ (x >> Bits(30))) * Bits(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> Bits(27))) * Bits(0x94D049BB133111EB)
    return x ^ (x >> Bits(31))


def replication_key(seed: int, replication: int) -> Bits:
    """One-to-one in the replication, so no two share a stream."""
    return mix(Bits(seed) + Bits(replication) * GOLDEN)


def bits(key: Bits, t: int, purpose: int) -> Bits:
    return mix(key ^ mix(((Bits(t) << Bits(20)) + Bits(purpose)) * GOLDEN))


def uniform(x: Bits) -> float:
    """In [0, 1)."""
    return float(Bits((x >> Bits(12)) | ONE).view(np.float64)) - 1.0


def below(x: Bits, count: int) -> Bits:
    return ((x >> Bits(32)) * Bits(count)) >> Bits(32)


def log(x: float) -> float:
    """For positive, normal x."""
    moved = np.float64(x).view(Bits) + (ONE - ROOT_HALF)
    exponent = float(np.int32(moved >> Bits(52))) - 1023
    mantissa = float(Bits((moved & Bits(0x000FFFFFFFFFFFFF)) + ROOT_HALF).view(np.float64))
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    odd = 1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9)))
    far = 1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17)))
    return exponent * 0.6931471805599453 + 2 * z * (1 + s * (odd + (s * s) * (s * s) * far))


def normal_pair(x: Bits) -> tuple[float, float]:
    """Two independent standard normals (Box and Muller 1958)."""
    radius = math.sqrt(-2 * log(1 - uniform(x)))
    a = (uniform(mix(x + GOLDEN)) - 0.5) * (math.pi / 2)  # a quarter of the angle
    s = a * a
    sine = -1 / 5040 + s * (1 / 362880 + s * (-1 / 39916800 + s * (1 / 6227020800)))
    sine = a * (1 + s * (-1 / 6 + s * (1 / 120 + s * sine)))
    cosine = 1 / 40320 + s * (-1 / 3628800 + s * (1 / 479001600 - s * (1 / 87178291200)))
    cosine = 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * cosine)))
    sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
    return radius * 2 * sine * cosine, radius * (1 - 2 * sine * sine)


def gamma_term(shape: float) -> float:
    """Marsaglia and Tsang's (2000) constant c for a shape of at least 1."""
    return 1 / math.sqrt(9 * shape - 3)


def quick_beta(x: Bits, c1: float, c2: float) -> float:
    """What `beta` returns, without a branch; or -1 in the few cases that need its full test."""
    n1, n2 = normal_pair(x)
    u1, u2 = _uniform_pair(x)
    y1, y2 = 1 + c1 * n1, 1 + c2 * n2
    # The log of the acceptance ratio is at least -c^2 n^4 / (12 min(1, y)), and log u <= u - 1.
    sure = (12 * (1 - u1) * min(1.0, y1) > (c1 * n1 * n1) ** 2) & (
        12 * (1 - u2) * min(1.0, y2) > (c2 * n2 * n2) ** 2
    )
    return _ratio(y1, c1, y2, c2) if sure else -1.0


def beta(x: Bits, c1: float, c2: float) -> float:
    """An exact Beta draw, as a ratio of two gamma draws made by rejection."""
    y1 = y2 = 0.0
    while y1 <= 0 or y2 <= 0:
        n1, n2 = normal_pair(x)
        u1, u2 = _uniform_pair(x)
        y1 = y1 if y1 > 0 else _gamma_root(n1, u1, c1)
        y2 = y2 if y2 > 0 else _gamma_root(n2, u2, c2)
        x = mix(x ^ GOLDEN)
    return _ratio(y1, c1, y2, c2)


def _uniform_pair(x: Bits) -> tuple[float, float]:
    both = mix(x - GOLDEN)
    return uniform(both), uniform((both << Bits(32)) | Bits(1 << 31))


def _gamma_root(normal: float, u: float, c: float) -> float:
    """y such that y^3 / (9 c^2) is the gamma draw, or 0 if it is rejected."""
    y = 1 + c * normal
    if y <= 0 or math.log(u) >= normal**2 / 2 + (1 - y**3 + 3 * math.log(y)) / (9 * c * c):
        return 0.0
    return y


def _ratio(y1: float, c1: float, y2: float, c2: float) -> float:
    first, second = y1 * y1 * y1 * (c2 * c2), y2 * y2 * y2 * (c1 * c1)
    return first / (first + second)


def shuffle_round(key: Bits, cell: Bits, side: int, number: int) -> Bits:
    """One round of a Feistel network: a permutation of a square grid that needs no memory.

    A cell's two coordinates are the halves of its bits.
    """
    high, low = cell >> Bits(32), cell & Bits(0xFFFFFFFF)
    high += below(mix(key + (low << Bits(8)) + Bits(number)), side)
    return (low << Bits(32)) | min(high, high - Bits(side))  # below `side`, subtracting wraps round
