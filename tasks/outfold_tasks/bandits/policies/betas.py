"""`draws.beta` for every arm in every lane, in passes that vectorise.

The passes are short, because the processor cannot overlap one long chain of arithmetic with the next.
"""

from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned

CHUNK, VECTOR = 192, 8


class Betas(NamedTuple):
    # [arm x lane]
    keys: Array
    first: Array  # the two gamma terms, in the State's own memory
    second: Array
    values: Array
    # [doubt] the draws that are not accepted yet, side by side.
    cells: Array
    luck: Array
    firsts: Array
    seconds: Array
    tried: Array
    # [chunk]
    angle: Array
    radius: Array
    sine: Array
    cosine: Array


def new_betas(s: State) -> Betas:
    size = s.arms * s.lanes
    arms = np.arange(s.arms, dtype=Bits)[:, None]
    keys = np.ravel(draws.bits(s.keys, arms, draws.POLICY))  # type: ignore[arg-type]
    cells, luck, *doubts = aligned(5, (size // VECTOR + 2) * VECTOR)
    angle, *parts = aligned(4, CHUNK)
    arrays = (
        keys,
        s.first.ravel(),
        s.second.ravel(),
        aligned(size),
        cells.view(Bits),
        luck.view(Bits),
    )
    return Betas._make((*arrays, *doubts, angle.view(Bits), *parts))


def draw_betas(b: Betas, t: int) -> None:
    for start in range(0, len(b.keys), CHUNK):
        draw_quickly(b, Bits(start), min(CHUNK, len(b.keys) - start), t)
    count = 0
    for cell in range(len(b.keys)):
        b.cells[Bits(count)] = cell
        count += b.values[cell] < 0
    for at in range(count):
        cell = b.cells[at]
        b.luck[at] = draws.bits(b.keys[cell], t, draws.POLICY)
        b.firsts[at], b.seconds[at] = b.first[cell], b.second[cell]
    while count:
        count = try_again(b, count)


def draw_quickly(b: Betas, start: Bits, count: int, t: int) -> None:
    for at in range(count):
        luck = draws.bits(b.keys[start + Bits(at)], t, draws.POLICY)
        b.luck[at], b.angle[at] = luck, draws.mix(luck + draws.GOLDEN)
    for at in range(count):
        b.radius[at] = draws.normal_radius(b.luck[at])
    for at in range(count):
        b.sine[at], b.cosine[at] = draws.direction(b.angle[at])
    for at in range(count):
        cell, n1, n2 = start + Bits(at), b.radius[at] * b.sine[at], b.radius[at] * b.cosine[at]
        b.values[cell] = draws.quick_beta(b.angle[at], n1, n2, b.first[cell], b.second[cell])


def try_again(b: Betas, count: int) -> int:
    """Returns how many are still in doubt."""
    for at in range(-(-count // VECTOR) * VECTOR):  # whole vectors are faster than remainders
        b.tried[at] = draws.try_beta(b.luck[at], b.firsts[at], b.seconds[at])
    left = 0
    for at in range(count):
        cell, to = b.cells[at], Bits(left)
        b.values[cell], b.cells[to], b.luck[to] = b.tried[at], cell, draws.next_try(b.luck[at])
        b.firsts[to], b.seconds[to] = b.firsts[at], b.seconds[at]
        left += b.tried[at] < 0
    return left
