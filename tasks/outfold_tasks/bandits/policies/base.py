"""What every policy owns.

`update` boils an arm's record down to two terms, and runs only when that record changes.
`choose` offers each arm at its index in round t = 1, 2, ... and the highest offer is pulled.
Both are compiled: keep lanes in the inner loop and branches simple, and they vectorise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from outfold_tasks.bandits.policies.indices import Terms, mean_and_width
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Option:
    name: str
    default: float
    most: float
    least: float = 0.0
    whole: bool = False


def remember(
    s: State, ledger: Ledger, memory: object, cells: Array, rewards: Array, due: int, t: int
) -> None:
    """The `observe` of a policy that forgets nothing."""


def no_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    """The `update` of a policy that works out its own terms, or needs none."""
    return 0.0, 0.0


def no_state(s: State) -> int:
    return 0


@dataclass(frozen=True)
class Policy:
    choose: Callable[[State, Any, int], None]  # (state, its own state, t)
    # (state, its own state, pulls, pulls fed back, their total reward, and its squares)
    update: Callable[[State, Any, float, float, float, float], Terms] = mean_and_width
    # Its own state, a number or a NamedTuple, from the State and its options as keywords.
    start: Callable[..., Any] = no_state
    options: tuple[Option, ...] = ()
    cost: float = 1.0  # time a round, relative to ucb; it sizes the steps
    cost_a_round: float = 0.0  # what each earlier round adds to that, for an arm
    needs_squares: bool = False  # `update` gets zeros for them otherwise
    # Called in round t, once the rewards of round `due` are in the records. It may forget them.
    observe: Callable[[State, Ledger, Any, Array, Array, int, int], None] = remember
    # False if `observe` leaves the records alone, so that immediate feedback needs no queue.
    forgets: bool = True
    # The numbers that it keeps for a lane, from the arms, the horizon, and its options as keywords.
    memory: Callable[..., float] | None = None
    # It reads the contexts, and keeps a matrix of their features for each arm.
    contextual: bool = False
    for_normal_rewards: "Policy | None" = None
    # The same choices, found faster for one replication with immediate feedback.
    alone: "Policy | None" = None
    max_lanes: int | None = None
    digest: str = ""  # of the code that its functions hold in their closures

    def settings(self, given: dict[str, float]) -> dict[str, float]:
        return {
            option.name: float(given.get(option.name, option.default)) for option in self.options
        }
