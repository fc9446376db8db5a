"""The evidence against propensities is an e-value."""

import numpy as np

from outfold.evaluations.balance import Balance


def test_on_honest_logs_the_evidence_is_as_rare_as_its_size_says():
    rng, evidence = np.random.default_rng(0), []
    for _ in range(300):
        values = rng.normal(size=300)
        chances = 1 / (1 + np.exp(-2 * values))
        arms = (rng.random(300) < chances) * 1
        balance = Balance(arms, np.where(arms, chances, 1 - chances), 2)
        tests = balance.overall(), balance.given(values, 0), balance.given(np.arange(300.0) % 9, 9)
        evidence.append([balance.overfull(), *(test.evidence for test in tests)])
    for odds in (3, 10, 100):
        assert (np.mean(np.exp(evidence) >= odds, axis=0) <= 1 / odds).all()


def test_the_excess_names_the_rows_and_their_mean_weight():
    arms, values = np.arange(3000) % 3, np.arange(3000.0) // 1000
    arms[2000:2500] = 1
    excess = Balance(arms, np.full(3000, 1 / 3), 3).given(values, 3)
    assert (excess.arm, excess.others) == (1, False)
    assert (excess.rows == (values == 2)).all()
    assert round(excess.mean_weight, 1) == 2.0
