"""Estimates from logs, and linear policies."""

import numpy as np
import pytest

from logs import simulated_log
from outfold_tasks.bandits.environments.contexts import ContextTable
from outfold_tasks.bandits.off_policy import Candidate, Logged
from outfold_tasks.bandits.records import PackedArms, Replicate
from outfold_tasks.bandits.simulation import replicate
from outfold_tasks.records import pack


def candidate(log, predicted, policy, clusters=None):
    own = np.arange(len(log)), log.arm.to_numpy()
    logged = Logged(log.click.to_numpy(float), log.p.to_numpy(), predicted[own], clusters)
    return Candidate(logged, policy[own], (policy * predicted).sum(1))


def leaning(log):
    odds = np.exp(np.outer(log.x0, np.arange(5) - 2))
    return odds / odds.sum(1, keepdims=True)


def test_the_estimates_are_obps_given_the_same_reward_model():
    """From obp 0.4.1: InverseProbabilityWeighting, its self-normalised form, and DoublyRobust."""
    log, truth = simulated_log(2000, 5)
    found = candidate(log, 0.1 + 0.5 * truth, leaning(log))
    assert [found.value(name).value for name in ("ips", "snips", "dr")] == pytest.approx(
        OBP, rel=1e-9
    )


OBP = [0.3263439761703964, 0.32823737540452147, 0.3290047540943216]


@pytest.mark.parametrize("base", [-1, -4, -5.5])
def test_95_percent_intervals_cover_the_truth_for_common_and_for_rare_clicks(base):
    everyone, truth = simulated_log(400_000, 5, seed=10**6, base=base)
    value = (leaning(everyone) * truth).sum(1).mean()
    gain = value - truth[np.arange(len(truth)), everyone.arm].mean()
    hits = []
    for seed in range(500):
        log, truth = simulated_log(3000, 5, seed, base=base)
        found = candidate(log, 0.5 * (truth + truth.mean()), leaning(log))
        values = [(found.value(name), value) for name in ("ips", "snips", "dr")]
        pairs = [*values, (found.over_logged("dr"), gain)]
        hits.append([own.interval[0] <= wanted <= own.interval[1] for own, wanted in pairs])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 4, abs=0.03)


def test_an_arm_with_no_click_gets_a_range_and_a_visitors_rows_count_once():
    log, truth = simulated_log(2000, 5, base=-4, greed=0)
    log.loc[log.arm == 0, "click"] = 0
    low, high = candidate(log, 0 * truth, np.eye(5)[[0] * 2000]).value("ips").interval
    assert (low, high * (log.arm == 0).sum()) == pytest.approx((0, 3.84), abs=0.4)
    once, _ = simulated_log(500, 5)
    copies = once.loc[once.index.repeat(4)]
    widths = [
        np.ptp(candidate(own, np.zeros((len(own), 5)), leaning(own), groups).value("ips").interval)
        for own, groups in ((once, None), (copies, copies.index.to_numpy()))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


@pytest.mark.parametrize(("batch", "delay"), [(1, 0), (7, 3)])
def test_linucb_makes_the_textbooks_choices(batch, delay):
    rng = np.random.default_rng(0)
    contexts = np.column_stack([np.ones(300), rng.normal(size=(300, 3))])
    outcomes = contexts @ rng.normal(size=(4, 4)) + rng.normal(size=(300, 4))
    grams, totals, chosen = np.tile(2 * np.eye(4), (4, 1, 1)), np.zeros((4, 4)), []
    for t, x in enumerate(contexts, 1):
        solved = np.linalg.solve(grams, x)
        chosen.append(int(np.argmax((solved * totals).sum(1) + 0.7 * np.sqrt(solved @ x))))
        last = t - delay
        for row in range(last - batch, last) if last > 0 and last % batch == 0 else ():
            grams[chosen[row]] += np.outer(contexts[row], contexts[row])
            totals[chosen[row]] += outcomes[row, chosen[row]] * contexts[row]
    table = ContextTable(outcomes.mean(0), outcomes, contexts, in_order=True)
    request = Replicate(
        table.name, "linucb", {"alpha": 0.7, "ridge": 2}, 300, batch, False, 0, 0, 1, delay
    )
    found = replicate(request, PackedArms(pack(table), 1))
    assert found.pulls.tolist() == np.bincount(chosen).tolist()
    assert found.regrets[0] == pytest.approx(
        (outcomes.max(1) - outcomes[np.arange(300), chosen]).sum()
    )
