"""What every environment owns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outfold_tasks.bandits.bookkeeping import accept_all, regret_by_gaps, show_nothing
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array

Pay = Callable[[Any, State, Array, int, Array], None]
Regret = Callable[[Any, State, Ledger, int, Array], None]


@dataclass(frozen=True)
class Environment(ABC):
    """Arms, in the units that policies see: rewards in [0, 1], or with an sd of at most 1/2.

    A round's luck must depend on the replication alone, so that policies can be compared in pairs.
    """

    name: ClassVar[str]  # in ENVIRONMENTS
    # Compiled. pay(game, state, cells, t, rewards) fills rewards [lane] for the arms at `cells`.
    pay: ClassVar[Pay]
    # Compiled. regret(game, state, ledger, t, regrets) fills regrets [lane], which start at 0.
    regret: ClassVar[Regret] = regret_by_gaps
    # Compiled. show(game, state, t) fills the round's slot of the state's contexts.
    show: ClassVar[Callable[[Any, State, int], None]] = show_nothing
    # Compiled. Where it cannot pay for the choice made, it shows another context and returns True.
    show_again: ClassVar[Callable[[Any, State, int], bool]] = accept_all
    changes: ClassVar[bool] = False  # the best arm may
    benchmark: ClassVar[str] = "always playing the best arm"  # what regret is measured against
    restarts_arms: ClassVar[bool] = False

    means: Array  # [arm], on average

    @property
    def is_unbounded(self) -> bool:
        """Whether policies must treat its rewards as normal."""
        return False

    @property
    def features(self) -> int:
        """In a context."""
        return 0

    @abstractmethod
    def game(self, order: Array, s: State) -> Any:
        """What `pay` reads: a NamedTuple, whose `gaps` [arm, lane] are below the best mean.

        `order` [arm, lane] is the real arm in each place.
        """

    def lai_robbins(self) -> float | None:
        """C in the asymptotic lower bound C ln t on regret (Lai and Robbins 1985), if one is known."""
        return None


def gaps_of(means: Array) -> Array:
    return np.asarray(means.max(0) - means)
