"""Logs whose every arm's true reward is known."""

import numpy as np
import pandas as pd


def simulated_log(rows, arms, seed=0, features=3, personal=1.0, base=-1.0, greed=1.0):
    """The log, and the true chances [row, arm] of a click. The arms do not depend on the seed."""
    world, rng = np.random.default_rng(arms), np.random.default_rng(seed)
    slopes, habits = world.normal(size=(2, features, arms)) / features**0.5
    contexts = rng.normal(size=(rows, features))
    truth = 1 / (1 + np.exp(-base - world.normal(0, 0.3, arms) - personal * contexts @ slopes))
    chances = np.exp(greed * 0.7 * contexts @ habits)
    chances /= chances.sum(1, keepdims=True)
    shown = (chances.cumsum(1) < rng.random((rows, 1))).sum(1).clip(max=arms - 1)
    own = np.arange(rows), shown
    log = pd.DataFrame(contexts).add_prefix("x").assign(arm=shown, p=chances[own])
    return log.assign(click=(rng.random(rows) < truth[own]).astype(int)), truth
