import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from outfold_tasks.bandits import draws, simulation, statistics
from outfold_tasks.bandits.environments.bernoulli import Bernoulli
from outfold_tasks.bandits.environments.changing import Phases, RandomArms
from outfold_tasks.bandits.environments.normal import Normal
from outfold_tasks.bandits.environments.tables import OrderedTable, Table
from outfold_tasks.bandits.policies import POLICIES
from outfold_tasks.bandits.records import PackedArms, Replicate
from outfold_tasks.records import pack

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap


def arms(means=None, table=None, shuffled=False, sd=0.0):
    if table is not None:
        return (Table if shuffled else OrderedTable)(table.mean(0), table)
    means = np.array(means, float)
    return Normal(means, np.full(len(means), sd)) if sd else Bernoulli(means)


def simulate(
    game, policy, horizon, count, options=None, batch=1, random_ties=True, first=0, delay=0
):
    request = Replicate(
        game.name, policy, options or {}, horizon, batch, random_ties, 0, first, count, delay=delay
    )
    return simulation.replicate(request, PackedArms(pack(game), 1))


@pytest.mark.parametrize(
    ("means", "policy", "option", "published"),
    [
        ((0.9, 0.8), "ucb", {"c": 0.5}, 36.2),  # Garivier and Cappé 2011, section 5
        ((0.9, 0.8), "klucb", None, 17.6),
        ((0.8, 0.9), "thompson", None, 11.2),  # Baudry, Kaufmann and Maillard 2020
    ],
)
def test_published_regrets_are_reproduced(means, policy, option, published):
    regrets = simulate(arms(means), policy, 20_000, 4000, option).regrets
    assert regrets.mean() == pytest.approx(published, rel=0.04)


def kl_index(mean, level):
    def excess(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - level

    top = 1 - 1e-15
    return 1.0 if mean >= top or excess(top) < 0 else optimize.brentq(excess, mean, top, xtol=1e-14)


WINDOW = 30


def plain_thompson(t, key, records):
    terms = [
        (draws.gamma_term(1 + total), draws.gamma_term(1 + seen - total)) for total, seen in records
    ]
    luck = [
        draws.bits(draws.bits(key, a, draws.POLICY), t, draws.POLICY) for a in range(len(terms))
    ]
    return np.argmax([draws.beta(x, *own) for x, own in zip(luck, terms, strict=True)])


def plain_choice(policy, t, horizon, key, pulls, seen, levels):
    """Each policy by its textbook formula. `seen` holds each arm's rewards that were fed back."""
    count = len(pulls)
    anywhere = int(draws.below(draws.bits(key, t, draws.POLICY), count))
    explore = draws.uniform(draws.bits(key, t, draws.POLICY + 1)) < 0.1
    if policy == "random" or (policy == "epsilon-greedy" and explore):
        return anywhere
    if policy == "thompson":
        return plain_thompson(t, key, [(sum(rewards), len(rewards)) for rewards in seen])
    if policy == "as-run":
        return np.argmin(pulls)
    if unseen := [arm for arm in range(count) if not seen[arm]]:
        return min(unseen, key=lambda arm: pulls[arm])

    def index(arm):
        n, mean, level = pulls[arm], sum(seen[arm]) / len(seen[arm]), levels[arm]
        if policy.endswith("klucb"):
            return kl_index(mean, level / n)
        variance = np.var(seen[arm]) + math.sqrt(2 * level / n)
        return mean + math.sqrt(
            {
                "ucb": 1.5 * level / n,
                "moss": max(0, math.log(horizon / (count * n))) / n,
                "ucb-tuned": level / n * min(0.25, variance),
            }.get(policy, 0)
        )

    return np.argmax(np.round([index(arm) for arm in range(count)], 12))


def glr_finds_a_change(rewards, threshold):
    n, mean = len(rewards), np.mean(rewards)

    def evidence(part):
        return len(part) * (
            special.rel_entr(np.mean(part), mean) + special.rel_entr(1 - np.mean(part), 1 - mean)
        )

    ratios = [evidence(rewards[:cut]) + evidence(rewards[cut:]) for cut in range(10, n, 10)]
    return n % 10 == 0 and max(ratios, default=0) > math.log(threshold * n**1.5)


def plain_choices(policy, table, batch, delay, key):
    horizon, count = table.shape
    choices, winner, born, fed = [], None, [1] * count, 0
    for t in range(1, horizon + 1):
        oldest = fed - WINDOW + 1 if policy == "sw-klucb" else 1
        kept = [
            [r for r in range(max(oldest, born[a]), t) if choices[r - 1] == a] for a in range(count)
        ]
        pulls = list(map(len, kept))
        seen = [[table[r - 1, a] for r in kept[a] if r <= fed] for a in range(count)]
        levels = [math.log(min(t, WINDOW) if policy == "sw-klucb" else t)] * count
        if policy == "glr-klucb":
            levels = [3 * math.log(max(1, t - start)) for start in born]
        if policy == "discounted-thompson":
            fading = [0.95 ** (count * np.arange(len(own), 0, -1) - 1) for own in seen]
            arm = plain_thompson(
                t, key, [(np.dot(w, r), sum(w)) for w, r in zip(fading, seen, strict=True)]
            )
        else:
            arm = plain_choice(policy, t, horizon, key, pulls, seen, levels)
        if policy == "ab-test":
            if winner is None and t > count * max(1, round(0.2 * horizon / count)) and all(seen):
                winner = arm
            arm = (t - 1) % count if winner is None else winner
        cycle = int(count / (0.05 * math.sqrt(4 * count * math.log(horizon) / horizon)))
        choices.append(t % cycle if policy == "glr-klucb" and t % cycle < count else arm)
        for due in range(fed + 1, (t - delay) // batch * batch + 1):
            fed, arm = due, choices[due - 1]
            own = [table[r - 1, arm] for r in range(born[arm], due + 1) if choices[r - 1] == arm]
            if (
                policy == "glr-klucb"
                and own
                and glr_finds_a_change(own, 3 * math.sqrt(4 * count * horizon))
            ):
                born[arm] = t + 1
    return choices


@pytest.mark.parametrize("policy", [n for n, policy in POLICIES.items() if not policy.contextual])
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    count=st.integers(2, 5),
    batch=st.sampled_from([1, 1, 3, 25]),
    delay=st.sampled_from([0, 0, 7]),
    lanes=st.sampled_from([1, 40]),
)
def test_the_kernel_makes_the_plain_versions_choices(policy, seed, count, batch, delay, lanes):
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.beta(0.4, 0.4, (2, count)), 100, axis=0)
    table = (rng.random((200, count)) < rates).astype(float)
    game, options = arms(table=table), {"window": WINDOW}
    fast = simulate(game, policy, 200, lanes, options, batch, random_ties=False, delay=delay)
    choices = plain_choices(
        policy, table, batch, delay, simulation.replication_keys(0, lanes - 1, 1)[0]
    )
    regret = np.cumsum(table[:, game.means.argmax()] - table[np.arange(200), choices])
    assert fast.curves[:, -1] == pytest.approx(
        regret[statistics.checkpoints_for(200) - 1], abs=1e-4
    )
    if lanes == 1:
        assert fast.pulls.tolist() == np.bincount(choices, minlength=count).tolist()
        assert fast.reward == pytest.approx(table[np.arange(200), choices].sum())


@pytest.mark.parametrize("policy", ["ucb", "ucb-tuned", "moss", "epsilon-greedy"])
def test_the_kernel_makes_the_plain_choices_on_amounts_too(policy):
    table = np.random.default_rng(0).random((200, 4)) ** [0.5, 1, 2, 0.6]
    choices = plain_choices(policy, table, 3, 0, simulation.replication_keys(0, 0, 1)[0])
    fast = simulate(arms(table=table), policy, 200, 1, batch=3, random_ties=False)
    assert fast.reward == pytest.approx(table[np.arange(200), choices].sum())


@pytest.mark.parametrize("game", [arms((0.3, 0.35, 0.2, 0.35)), arms((0, 0.1, 0.3), sd=0.5)])
def test_one_replication_that_skips_rounds_makes_the_same_choices(game):
    together = simulate(game, "ucb", 300_000, 8).curves[:, :2]
    assert simulate(game, "ucb", 300_000, 2).curves.tolist() == together.tolist()


BESSON = np.array(
    [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)]
)


@pytest.mark.parametrize(
    ("policy", "published"),
    [
        ("glr-klucb", 74),
        ("sw-klucb", 177),
        ("discounted-thompson", 209),
        ("klucb", 270),
        ("thompson", 493),
    ],
)
def test_published_regrets_on_arms_that_change(policy, published):
    """Besson's thesis (2019), chapter 6, problem 1."""
    game = Phases(BESSON.mean(0), BESSON, np.full(5, 1000))
    assert simulate(game, policy, 5000, 2000).regrets.mean() == pytest.approx(published, rel=0.06)


def test_with_idle_arms_fading_the_regret_is_that_of_the_papers_rule():
    rng, runs = np.random.default_rng(0), np.arange(300)
    wins, losses, regret = np.zeros((300, 3)), np.zeros((300, 3)), 0
    for means in BESSON.repeat(1000, axis=0):
        arm = rng.beta(1 + wins, 1 + losses).argmax(1)
        won, wins, losses = rng.random(300) < means[arm], 0.99 * wins, 0.99 * losses
        wins[runs, arm] += won
        losses[runs, arm] += ~won
        regret += (means.max() - means[arm]).mean()
    game, options = Phases(BESSON.mean(0), BESSON, np.full(5, 1000)), {"gamma": 0.99, "idle": 1}
    found = simulate(game, "discounted-thompson", 5000, 1000, options)
    assert found.regrets.mean() == pytest.approx(regret, rel=0.015)


@pytest.mark.parametrize("policy", ["glr-klucb", "sw-klucb", "discounted-thompson"])
def test_normal_arms_that_swap_are_followed(policy):
    swap = np.array([(0.0, 0.6), (0.6, 0)])
    game = Phases(swap.mean(0), swap, np.full(2, 2000), np.full(2, 0.5))
    found = simulate(game, policy, 4000, 100)
    assert found.regrets.mean() < 0.15 * simulate(game, "random", 4000, 100).regrets.mean()
    assert found.found > 85


@pytest.mark.parametrize(("batch", "published"), [(1, 9105), (10, 9049), (100, 11_550)])
def test_published_regrets_with_arms_that_are_replaced(batch, published):
    """Chapelle and Li 2011, table 1. A plain loop lies 7% above the first two as well."""
    game = RandomArms(np.full(10, 0.5), 4, 4, 0.001)
    assert simulate(game, "thompson", 10**6, 16, batch=batch).regrets.mean() == pytest.approx(
        published, rel=0.1
    )


def test_each_replication_draws_its_own_arms():
    regrets = simulate(RandomArms(np.full(2, 0.5), 1, 1, 0), "as-run", 100, 4000).regrets
    assert stats.kstest(regrets / 50, stats.triang(0).cdf).pvalue > 0.001


@pytest.mark.parametrize("policy", [n for n, policy in POLICIES.items() if not policy.contextual])
def test_a_replication_does_not_depend_on_its_batch(policy):
    game = arms((0.3, 0.35, 0.2))
    whole = simulate(game, policy, 1200, 150).regrets
    parts = [
        simulate(game, policy, 1200, n, first=at).regrets for at, n in ((0, 1), (1, 6), (7, 143))
    ]
    assert np.concatenate(parts).tolist() == whole.tolist()


def test_no_two_replications_share_a_stream():
    assert len(set(simulation.replication_keys(0, 0, 1_000_000).tolist())) == 1_000_000


def test_the_series_match_the_standard_functions():
    values = np.random.default_rng(0).lognormal(0, 20, 500)
    assert [draws.log(v) for v in values] == pytest.approx(np.log(values), rel=1e-13)
    for x in simulation.replication_keys(0, 0, 300):
        radius = math.sqrt(-2 * math.log(1 - draws.uniform(x)))
        angle = 2 * math.pi * (draws.uniform(draws.mix(x + draws.GOLDEN)) - 0.5)
        expected = radius * math.sin(angle), radius * math.cos(angle)
        assert draws.normal_pair(x) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 40), (2.5, 1.2), (300, 900)])
def test_beta_draws_are_exact_and_the_quick_path_agrees(a, b):
    terms = draws.gamma_term(a), draws.gamma_term(b)
    keys = simulation.replication_keys(a, 0, 8000)
    exact = np.array([draws.beta(x, *terms) for x in keys])
    quick = np.array(
        [draws.quick_beta(draws.mix(x + draws.GOLDEN), *draws.normal_pair(x), *terms) for x in keys]
    )
    assert stats.kstest(exact, stats.beta(a, b).cdf).pvalue > 0.001
    assert stats.kstest(exact, stats.beta(a * 1.2, b).cdf).pvalue < 0.001
    assert (quick >= 0).mean() > 0.75
    assert (quick == exact)[quick >= 0].all()


@pytest.mark.parametrize("rows", [2, 7, 256, 1001])
def test_a_shuffle_visits_every_row_once(rows):
    column = np.random.default_rng(0).random(rows)
    game = arms(table=np.column_stack([column, column]), shuffled=True)
    assert simulate(game, "random", rows, 20).reward == pytest.approx(20 * column.sum(), 1e-12)


@pytest.mark.parametrize("rows", [6, 300])
def test_a_shuffle_draws_like_an_urn(rows):
    column = (np.arange(rows) < rows / 2).astype(float)
    game = arms(table=np.column_stack([column, column]), shuffled=True)
    hits = [simulate(game, "random", rows // 2, 1, first=n).reward for n in range(3000)]
    urn = stats.hypergeom(rows, rows // 2, rows // 2)
    assert np.mean(hits) == pytest.approx(urn.mean(), abs=4 * urn.std() / 3000**0.5)
    assert np.var(hits) == pytest.approx(urn.var(), rel=0.1)


def test_ties_are_random_unless_asked_otherwise():
    game = arms((0.5, 0.5, 0.5))
    assert simulate(game, "ucb", 1, 3000).pulls == pytest.approx([1000] * 3, rel=0.1)
    assert simulate(game, "ucb", 1, 3000, random_ties=False).pulls.tolist() == [3000, 0, 0]


def test_a_batch_is_spread_over_arms_that_are_level():
    assert simulate(arms((0, 0, 0, 0)), "ucb", 200, 1, batch=100).pulls.tolist() == [50] * 4


def test_policies_face_the_same_luck():
    game = arms((0.4, 0.4))
    assert len({simulate(game, policy, 500, 10).reward for policy in POLICIES}) == 1


@pytest.mark.parametrize("policy", ["ucb", "thompson", "klucb"])
def test_normal_rewards_are_learned(policy):
    found = simulate(arms((0, 0.25), sd=0.5), policy, 3000, 200)
    assert found.found == 200
    assert found.reward / 200 == pytest.approx(750 - found.regrets.mean(), abs=8)


def test_merged_batches_equal_one_batch():
    game = arms((0.3, 0.4))
    parts = statistics.batches(730, 1, 300, 2)
    assert [n for part in parts for n in part] == list(range(730))
    merged = statistics.merge(simulate(game, "ucb", 300, len(p), first=p.start) for p in parts)
    curves = simulate(game, "ucb", 300, 730).curves.astype(float)
    assert merged.mean == pytest.approx(curves.mean(1), 1e-6)
    assert merged.standard_error == pytest.approx(stats.sem(curves, axis=1), abs=1e-6)
    assert merged.quantiles == pytest.approx(
        np.quantile(curves, statistics.QUANTILES, axis=1), 1e-6
    )


def test_the_lai_robbins_constant():
    assert arms((0.9, 0.8)).lai_robbins() == pytest.approx(2.252, abs=1e-3)
    assert arms(table=np.array([[0.2, 0.7]])).lai_robbins() is None
