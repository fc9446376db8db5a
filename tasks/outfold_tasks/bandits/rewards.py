"""What the arms pay. A round's luck depends on the replication alone, so policies are paired."""

from typing import NamedTuple

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array

BERNOULLI, NORMAL, TABLE_IN_ORDER, TABLE_SHUFFLED = range(4)


class Game(NamedTuple):
    kind: int
    table: Array  # [row, arm]
    side: int  # of a square grid that holds the table's rows
    gaps: Array  # [arm, lane] how far the arm's mean is below the best
    rows: Array  # [lane] scratch
    # Flat, as in Books.
    order: Array  # which real arm stands in each place
    means: Array
    sds: Array


def pay(game: Game, s: State, cells: Array, t: int, rewards: Array) -> None:
    """Fills `rewards` for each lane's pulled arm."""
    if game.kind == BERNOULLI:
        for lane in range(s.lanes):
            rewards[lane] = game.means[cells[lane]]
        for lane in range(s.lanes):
            rewards[lane] = draws.uniform(draws.bits(s.keys[lane], t, draws.REWARD)) < rewards[lane]
    elif game.kind == NORMAL:
        for lane in range(s.lanes):
            rewards[lane] = draws.normal_pair(draws.bits(s.keys[lane], t, draws.REWARD))[0]
        for lane in range(s.lanes):
            rewards[lane] = game.means[cells[lane]] + game.sds[cells[lane]] * rewards[lane]
    else:
        find_rows(game, s, t)
        for lane in range(s.lanes):
            rewards[lane] = game.table[game.rows[lane], game.order[cells[lane]]]


def find_rows(game: Game, s: State, t: int) -> None:
    side, rows = Bits(game.side), game.rows
    for lane in range(s.lanes):
        rows[lane] = to_cell(Bits(t - 1), side)
    if game.kind == TABLE_SHUFFLED:
        for number in range(draws.SHUFFLE_ROUNDS):
            for lane in range(s.lanes):
                rows[lane] = draws.shuffle_round(s.keys[lane], rows[lane], game.side, number)
        # The grid has a few cells more than the table has rows: walk on until back inside.
        end = to_cell(Bits(len(game.table)), side)
        for lane in range(s.lanes):
            while rows[lane] >= end:
                for number in range(draws.SHUFFLE_ROUNDS):
                    rows[lane] = draws.shuffle_round(s.keys[lane], rows[lane], game.side, number)
    for lane in range(s.lanes):
        rows[lane] = (rows[lane] >> Bits(32)) * side + (rows[lane] & Bits(0xFFFFFFFF))


def to_cell(row: Bits, side: Bits) -> Bits:
    return (row // side) << Bits(32) | row % side
