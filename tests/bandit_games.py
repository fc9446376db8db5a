"""Playing a policy in this process.

Each pair of a policy and a kind of environment takes seconds to compile, so these games are all Phases.
"""

from pathlib import Path

import numpy as np

from outfold_tasks import plugins
from outfold_tasks.bandits import simulation
from outfold_tasks.bandits.environments.changing import Phases
from outfold_tasks.bandits.records import PackedArms, Replicate
from outfold_tasks.records import pack

BESSON = np.array(
    [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)]
)


def besson():
    """Besson's thesis (2019), chapter 6, problem 1."""
    return Phases(BESSON.mean(0), BESSON, np.full(5, 1000))


def steady(means, sd=None):
    means = np.array(means, float)
    sds = None if sd is None else np.full(len(means), sd)
    return Phases(means, means[None], np.array([10**9]), sds)


def scripted(table):
    """Arms that pay just what the table [round, arm] says."""
    sds = None if np.isin(table, (0, 1)).all() else np.zeros(table.shape[1])
    return Phases(table.mean(0), table, np.ones(len(table), int), sds)


def simulate(game, policy, horizon, count, options=None, **settings):
    usual = {"batch": 1, "random_ties": True, "seed": 0, "first": 0, "raw": True}
    request = Replicate(game.name, policy, options or {}, horizon, count=count, **usual | settings)
    return simulation.replicate(request, PackedArms(pack(game), 1))


def load_plugin(source):
    Path("mine.py").write_text(source)
    return plugins.load(Path("mine.py"))
