"""What the arms pay. A round's luck depends on the replication alone, so policies are paired."""

from typing import NamedTuple

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array

BERNOULLI, NORMAL, TABLE_IN_ORDER, TABLE_SHUFFLED = range(4)


class Game(NamedTuple):
    kind: int
    means: Array  # [arm]
    sds: Array  # [arm]
    table: Array  # [row, arm]
    side: int  # of a square grid that holds the table's rows
    order: Array  # [arm, lane] which real arm stands in each place
    gaps: Array  # [arm, lane] how far its mean is below the best
    rows: Array  # [lane] scratch


def pay(game: Game, s: State, t: int, rewards: Array) -> None:
    """Fills `rewards` for each lane's choice."""
    if game.kind == BERNOULLI:
        for lane in range(s.lanes):
            rewards[lane] = draws.uniform(draws.bits(s.keys[lane], t, draws.REWARD))
        for lane in range(s.lanes):
            rewards[lane] = rewards[lane] < game.means[game.order[s.choice[lane], lane]]
    elif game.kind == NORMAL:
        for lane in range(s.lanes):
            rewards[lane] = draws.normal_pair(draws.bits(s.keys[lane], t, draws.REWARD))[0]
        for lane in range(s.lanes):
            arm = game.order[s.choice[lane], lane]
            rewards[lane] = game.means[arm] + game.sds[arm] * rewards[lane]
    else:
        find_rows(game, s, t)
        for lane in range(s.lanes):
            rewards[lane] = game.table[game.rows[lane], game.order[s.choice[lane], lane]]


def find_rows(game: Game, s: State, t: int) -> None:
    for lane in range(s.lanes):
        game.rows[lane] = t - 1
    if game.kind == TABLE_SHUFFLED:
        side, count = Bits(game.side), Bits(len(game.table))
        high, low = Bits(t - 1) // side, Bits(t - 1) % side
        for lane in range(s.lanes):
            game.rows[lane] = shuffled_row(s.keys[lane], high, low, game.side)
        for lane in range(s.lanes):
            # The grid has a few cells more than the table has rows: walk on until back inside.
            while game.rows[lane] >= count:
                row = Bits(game.rows[lane])
                game.rows[lane] = shuffled_row(s.keys[lane], row // side, row % side, game.side)


def shuffled_row(key: Bits, high: Bits, low: Bits, side: int) -> Bits:
    high, low = draws.permute(draws.bits(key, 0, draws.ROW_ORDER), high, low, side)
    return high * Bits(side) + low
