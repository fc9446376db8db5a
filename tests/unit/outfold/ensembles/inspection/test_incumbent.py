import numpy as np
import pytest
from sklearn import metrics as reference

from metric_cases import SCORES, case
from outfold.ensembles.inputs.baseline import Baseline
from outfold.ensembles.inspection.incumbent import compare_with
from outfold.ensembles.inspection.scoring import ScoredRows
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec

POISSON = metric_for(MetricSpec("poisson", floor=1e-9))


@pytest.mark.parametrize("name", SCORES)
def test_both_scores_are_scikit_learns_and_the_better_model_gains(name):
    metric, observed, (good, _, poor) = case(name, rows=3000)
    main = compare_with(ScoredRows(metric, observed), good, Baseline("old", poor)).main
    scores = [
        SCORES[name](observed.target, p, sample_weight=observed.weights) for p in (good, poor)
    ]
    assert [main.model, main.baseline] == pytest.approx(scores)
    assert main.gain == pytest.approx(abs(scores[0] - scores[1]))
    assert main.verdict == "clearly better than"


def test_gini_is_twice_the_area_over_the_lorenz_curve_of_exposure():
    metric, observed, (rates, _, other) = case("poisson", exposed=True)
    found = compare_with(ScoredRows(metric, observed), rates, Baseline("old", other))
    order = np.argsort(rates)
    across, up = (
        np.append(0, np.cumsum((observed.weights * values)[order]))
        for values in (observed.exposure, observed.target)
    )
    gini = 1 - 2 * reference.auc(across / across[-1], up / up[-1])
    assert found.scores["gini"].model == pytest.approx(gini)
    assert 1 - 2 * np.trapezoid(found.lorenz.model, dx=0.02) == pytest.approx(gini, abs=0.005)


def test_double_lift_shows_who_is_right_and_a_loading_is_told_from_an_error():
    rng = np.random.default_rng(0)
    true, exposure = rng.lognormal(0, 0.5, 20_000), rng.uniform(0.1, 1, 20_000)
    rows = ScoredRows(POISSON, Observed(rng.poisson(true * exposure), np.ones(20_000), exposure))
    bands = compare_with(
        rows, true, Baseline("old", true * rng.lognormal(0, 0.3, 20_000))
    ).double_lift
    assert [band.actual_over_expected for band in bands] == pytest.approx([1] * 10, abs=0.08)
    theirs = [band.baselines["old"].actual_over_expected for band in bands]
    assert theirs[0] < 0.65 < 1.5 < theirs[-1]

    loaded = compare_with(rows, true, Baseline("old", 1.3 * true))
    assert loaded.main.is_clear_gain
    assert not loaded.scores["rescaled"].is_clear_gain
    assert "not clearly different from old scaled to the actual total" in loaded.sentence()
    assert len(loaded.double_lift) == 1


def test_intervals_hold_the_truth_when_rows_come_in_groups():
    def compare(groups, seed):
        rng, group = np.random.default_rng(seed), np.arange(groups).repeat(5)
        true, ours, theirs, luck = rng.lognormal(0, [[0.5], [0.2], [0.4], [0.4]], (4, groups))[
            :, group
        ]
        observed = Observed(rng.poisson(true * luck), np.ones(len(group)))
        found = compare_with(
            ScoredRows(POISSON, observed, group), true * ours, Baseline("b", true * theirs)
        )
        scores = [
            (found.scores[name].gain, *found.scores[name].interval) for name in ("poisson", "gini")
        ]
        return [*scores, (found.overall.actual_over_expected, *found.overall.interval)]

    truth = np.array(compare(50_000, 0))[:, 0]
    _, low, high = np.array([compare(150, seed) for seed in range(1, 121)]).T
    held = ((truth >= low.T) & (truth <= high.T)).mean(0)
    assert held == pytest.approx([0.95] * 3, abs=0.049)


def test_labels_and_ranks_are_compared_only_by_what_they_can_say():
    metric, observed, (ours, theirs, _) = case("logloss/2")
    rows = ScoredRows(metric, observed, costs=[1, 4])
    labels = Baseline.of("rule", (theirs > 0.5) * 1.0, metric, observed, [])
    assert list(compare_with(rows, ours, labels).scores) == ["cost", "accuracy"]
    points = Baseline.of("scorecard", 850 - 500 * theirs, metric, observed, [])
    scores = compare_with(rows, ours, points).scores
    auc = reference.roc_auc_score(observed.target, theirs, sample_weight=observed.weights)
    assert list(scores) == ["auc", "gini"]
    assert [score.baseline for score in scores.values()] == pytest.approx([auc, 2 * auc - 1])
