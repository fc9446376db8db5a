import numpy as np
import pytest

from metric_cases import SCORES, case
from outfold.ensembles.inputs.baseline import Baseline
from outfold.ensembles.inspection.scoring import ScoredRows
from outfold.ensembles.inspection.segments import segments


def test_a_segment_has_the_scores_and_totals_of_its_own_rows():
    metric, observed, (ours, theirs, _) = case("poisson", exposed=True)
    parts = [("many", np.arange(5, 400)), ("few", np.arange(5))]
    many, few = segments(ScoredRows(metric, observed), ours, parts, [Baseline("old", theirs)])
    target, weights, exposure = observed.target[5:], observed.weights[5:], observed.exposure[5:]
    for rates, score, ratio in (
        (ours, many.score, many.actual_over_expected),
        (theirs, many.baselines["old"].score.baseline, many.baselines["old"].actual_over_expected),
    ):
        expected = rates[5:] * exposure
        assert score == pytest.approx(SCORES["poisson"](target, expected, sample_weight=weights))
        assert ratio == pytest.approx(weights @ target / (weights @ expected))
    assert many.interval[0] < many.actual_over_expected < many.interval[1]
    assert few.interval is few.baselines["old"].score.interval is None


def test_rows_of_one_class_have_no_auc():
    metric, observed, (ours, theirs, _) = case("auc/2")
    parts = [("one", np.flatnonzero(observed.target))]
    (found,) = segments(ScoredRows(metric, observed), ours, parts, [Baseline("old", theirs)])
    assert found.score is found.baselines["old"].score is None
