"""The default sampler: Metropolis-Hastings with Hamiltonian proposals (Neal 2011)."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.absolute.screening import Point, Screened
from outfold_tasks.blending.metropolis import accepts
from outfold_tasks.blending.records import Chain
from outfold_tasks.values import Array

WARM_UP = 80
TARGET_ACCEPTANCE = 0.8
# A quarter turn of a standard normal's orbit ends independent of where it began.
PATH_LENGTH = math.pi / 2
MAX_LEAPS = 40
BATCH = 50  # draws that are confirmed together

Energy = Callable[[Array], Point]


def transition(
    target: Screened, energy: Energy, point: Point, step: float, rng: np.random.Generator
) -> tuple[Point, float]:
    """The next point, and the probability that the proposal had."""
    path = PATH_LENGTH * rng.uniform(0.8, 1.2)
    leaps = min(MAX_LEAPS, math.ceil(path / step))
    step = min(step, path / leaps)
    momentum = rng.standard_normal(len(point.position))
    before = point.energy + float(momentum @ momentum) / 2
    # Drifting first and last needs one gradient fewer than kicking first and last.
    position = point.position + step / 2 * momentum
    for leap in range(1, leaps + 1):
        momentum -= step * target.gradient(position)
        position += (step if leap < leaps else step / 2) * momentum
    proposal = energy(position)
    after = proposal.energy + float(momentum @ momentum) / 2
    chance = math.exp(min(0.0, before - after)) if math.isfinite(after) else 0.0
    return (proposal if accepts(before, after, rng.random()) else point), chance


def sample(
    target: Screened, models: int, length: int, rng: np.random.Generator, earlier: Chain | None
) -> Chain:
    """Draws after a warm-up from a dispersed start, or after an earlier stretch of this chain."""
    if earlier:
        assert earlier.position is not None
        assert earlier.step_size
        position, step = earlier.position, earlier.step_size
    else:
        position, step = _warm_up(target, models, rng)
    points: list[Point] = []
    accepted = 0
    while len(points) < length:
        progress.report(f"draw {len(points)}/{length}")
        batch = _batch(target, position, step, min(BATCH, length - len(points)), rng)
        accepted += sum(following is not point for point, following in pairwise(batch))
        points += batch[1:]
        position = batch[-1].position
    draws = target.weights(np.array([point.position for point in points]))
    losses = np.array([point.loss for point in points])
    best = draws[losses.argmin()]
    return Chain(draws, losses, best, float(losses.min()), accepted / length, position, step)


def _warm_up(target: Screened, models: int, rng: np.random.Generator) -> tuple[Array, float]:
    point, step = target.likely_at(2 * rng.standard_normal(models)), models**-0.25
    for number in range(WARM_UP):
        point, chance = transition(target, target.likely_at, point, step, rng)
        step *= math.exp((chance - TARGET_ACCEPTANCE) / math.sqrt(2 + number))
    return point.position, step


def _batch(
    target: Screened, start: Array, step: float, length: int, rng: np.random.Generator
) -> list[Point]:
    """The start and so many draws, just as the true energy gives them.

    What the likely energy refuses, the true one does too. So the two chains are the same unless one
    of the draws is not confirmed, and then the same random numbers are used again.
    """
    state = rng.bit_generator.state

    def draw(energy: Energy) -> list[Point]:
        rng.bit_generator.state, points = state, [energy(start)]
        for _ in range(length):
            points.append(transition(target, energy, points[-1], step, rng)[0])
        return points

    points = draw(target.likely_at)
    confirmed = target.confirms(np.array([point.position for point in points]))
    return points if confirmed else draw(target.at)
