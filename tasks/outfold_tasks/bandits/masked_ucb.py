"""UCB on a few arms that pay 0 or 1: the choices of the general loop, found faster.

Each lane's pulled arm is updated by masks over all arms, which vectorises where a look-up would not.
Indices are compared in single precision, so a vector holds twice the lanes. A lane whose leader is
too close to call is decided again in double precision.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import regret_by_gaps, unmasked
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.environments.bernoulli import Coins
from outfold_tasks.bandits.loop import Loop, Rounds
from outfold_tasks.bandits.policies.indices import mean_of
from outfold_tasks.bandits.records import Replicate
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.values import Array, aligned

Single = np.float32
Word = np.uint32

LANES = 128
GROUP = 5  # arms that one pass over the lanes keeps in registers
MAX_ARMS = 20  # the gain shrinks with each arm
MIN_HORIZON = 1000  # in shorter games, setting up and noting the regret cost more than is saved
MAX_HORIZON = 2**16 - 1  # a record is one word: rewards in its high half, and pulls in its low
# An index in single precision has been rounded five times, so it is out by 5 parts in 2^24 at most.
NEAR = Single(1 - 12 * 2**-24)

# Where each row of a group of arms starts. An arm pays if the round's luck is below its THRESHOLD.
MEAN, WIDTH, RECORD, THRESHOLD = (row * GROUP * LANES for row in range(4))
# Where each row of `leaders` starts: first this round's contest, and then the last round's pull.
TOP, RIVAL, CHOICE, TOP_RECORD, TOP_THRESHOLD, LUCK = (row * LANES for row in range(6))
PULLED, NEW_MEAN, NEW_WIDTH, NEW_RECORD = (row * LANES for row in range(6, 10))


class Words(NamedTuple):
    """Rows lie at fixed distances in few arrays, so that the compiler can see that none overlap."""

    c: float
    groups: Array  # [group, row x arm x lane]
    leaders: Array  # [row x lane]


def suits(request: Replicate, arms: int) -> bool:
    """Whether this loop can play the request, and is the faster one for it."""
    return (
        (request.policy, request.user_code, request.environment) == ("ucb", None, "bernoulli")
        and (request.batch, request.delay) == (1, 0)
        and MIN_HORIZON <= request.horizon <= MAX_HORIZON
        and arms <= MAX_ARMS
        and request.count >= LANES // 2
    )


def new_words(s: State, c: float) -> Words:
    """An arm's mean starts huge, so that it is tried. One that only fills a group never leads."""
    count = -(-s.arms // GROUP)
    groups, leaders = aligned(count, 4, GROUP, LANES, kind=Word), aligned(10 * LANES, kind=Word)
    means = np.where(np.arange(count * GROUP) < s.arms, 1e9, -1).reshape(count, GROUP, 1)
    groups[:, 0] = means.astype(Single).view(Word)
    leaders[PULLED : PULLED + LANES] = MAX_ARMS + GROUP  # none yet
    return Words(c, groups.reshape(count, -1), leaders)


def single(word: Word) -> Single:
    return Word(word).view(Single)


def word(number: Single) -> Word:
    return Single(number).view(Word)


def update_and_offer(group: Array, first: int, leaders: Array, factor: Single) -> None:
    """Writes the last round's pull into its arm, and raises each lane's leader to the best so far."""
    for lane in range(LANES):
        pulled = Word(leaders[PULLED + lane] - first)
        new = leaders[NEW_MEAN + lane], leaders[NEW_WIDTH + lane], leaders[NEW_RECORD + lane]
        top, rival = single(leaders[TOP + lane]), single(leaders[RIVAL + lane])
        choice = leaders[CHOICE + lane]
        top_record, top_threshold = leaders[TOP_RECORD + lane], leaders[TOP_THRESHOLD + lane]
        for arm in range(GROUP):
            at = arm * LANES + lane
            old = group[MEAN + at], group[WIDTH + at], group[RECORD + at]
            mean, width, record = new if pulled == arm else old
            group[MEAN + at], group[WIDTH + at] = unmasked(mean), unmasked(width)
            group[RECORD + at] = unmasked(record)
            index, threshold = single(mean) + factor * single(width), group[THRESHOLD + at]
            # An arm with the leader's own record ties exactly, and loses because it comes later.
            rival = rival if record == top_record else max(rival, min(index, top))
            if index > top:
                top, choice, top_record, top_threshold = index, Word(first + arm), record, threshold
        leaders[TOP + lane], leaders[RIVAL + lane] = word(top), word(rival)
        leaders[CHOICE + lane] = choice
        leaders[TOP_RECORD + lane], leaders[TOP_THRESHOLD + lane] = top_record, top_threshold


def is_in_doubt(leaders: Array, lane: int) -> bool:
    """Whether single precision cannot tell the leader, or 32 bits of luck whether it pays."""
    is_close = single(leaders[RIVAL + lane]) >= NEAR * single(leaders[TOP + lane])
    return bool(is_close | (leaders[LUCK + lane] == leaders[TOP_THRESHOLD + lane]))


def settle(s: State, words: Words, game: Coins, lane: int, t: int, factor: float) -> None:
    """Decides one lane's choice and reward with the general loop's own arithmetic."""
    leaders, best, choice = words.leaders, -1.0, 0
    near = NEAR * single(leaders[TOP + lane])
    for arm in range(s.arms):
        group, at = words.groups[arm // GROUP], arm % GROUP * LANES + lane
        if single(group[MEAN + at]) + Single(factor) * single(group[WIDTH + at]) >= near:
            pulls, total = float(group[RECORD + at] & 0xFFFF), float(group[RECORD + at] >> 16)
            index = mean_of(pulls, pulls, total) + factor * (1 / math.sqrt(max(pulls, 1.0)))
            if index > best:
                best, choice, leaders[TOP_RECORD + lane] = index, arm, group[RECORD + at]
    pays = (
        draws.uniform(draws.bits(s.keys[lane], t, draws.REWARD))
        < game.means[choice * s.lanes + lane]
    )
    leaders[CHOICE + lane], leaders[LUCK + lane], leaders[TOP_THRESHOLD + lane] = choice, 0, pays


def pull(leaders: Array) -> None:
    """Works out each leader's new record, and clears the contest."""
    for lane in range(LANES):
        pays = leaders[LUCK + lane] < leaders[TOP_THRESHOLD + lane]
        record = Word(leaders[TOP_RECORD + lane] + (0x10001 if pays else 1))
        pulls, total = Single(np.int32(record & 0xFFFF)), Single(np.int32(record >> 16))
        leaders[NEW_MEAN + lane] = word(total / pulls)
        leaders[NEW_WIDTH + lane] = word(Single(1) / np.sqrt(pulls))
        leaders[NEW_RECORD + lane], leaders[PULLED + lane] = record, leaders[CHOICE + lane]
        leaders[TOP + lane] = leaders[RIVAL + lane] = word(Single(-1))


def unpack_records(s: State, ledger: Ledger, words: Words) -> None:
    """Fills the ledger. The last pull is not in its group yet."""
    leaders = words.leaders
    for arm in range(s.arms):
        records = words.groups[arm // GROUP, RECORD + arm % GROUP * LANES :]
        played, earned = ledger.played[arm * s.lanes :], ledger.earned[arm * s.lanes :]
        for lane in range(s.lanes):
            new, old = leaders[NEW_RECORD + lane], records[lane]
            record = new if leaders[PULLED + lane] == arm else old
            played[lane], earned[lane] = np.int32(record & 0xFFFF), np.int32(record >> 16)


def play(
    s: State, ledger: Ledger, words: Words, game: Coins, rounds: Rounds, regrets: Array
) -> None:
    leaders, mark = words.leaders, 0
    while rounds.checkpoints[mark] <= rounds.start:
        mark += 1
    if rounds.start == 0:
        for arm in range(s.arms):
            for lane in range(s.lanes):
                threshold = min(game.means[arm * s.lanes + lane] * 2**32, 2**32 - 1)
                words.groups[arm // GROUP, THRESHOLD + arm % GROUP * LANES + lane] = threshold
    for t in range(rounds.start + 1, rounds.stop + 1):
        factor = math.sqrt(words.c * math.log(t))
        for lane in range(s.lanes):
            leaders[LUCK + lane] = draws.bits(s.keys[lane], t, draws.REWARD) >> Bits(32)
        for number in range(len(words.groups)):
            update_and_offer(words.groups[number], number * GROUP, leaders, Single(factor))
        doubts = False
        for lane in range(LANES):
            doubts |= is_in_doubt(leaders, lane)
        for lane in range(s.lanes if doubts else 0):
            if is_in_doubt(leaders, lane):
                settle(s, words, game, lane, t, factor)
        pull(leaders)
        if t == rounds.checkpoints[mark]:
            unpack_records(s, ledger, words)
            regret_by_gaps(game, s, ledger, t, regrets[mark])
            mark += 1


@cache
def masked_loop() -> Loop:
    make_inlinable(draws.mix, fastmath=("contract",))
    make_inlinable(pull)
    return compiled(play, "masked_ucb")
