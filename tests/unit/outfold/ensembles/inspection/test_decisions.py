import numpy as np
import pytest
from sklearn import metrics as reference

from metric_cases import case
from outfold.ensembles.inspection.decisions import judge_labels
from outfold.ensembles.inspection.scoring import ScoredRows


@pytest.mark.parametrize(("costs", "focus"), [([1, 5], 1), ([3, 1], 0)])
def test_each_threshold_has_the_cost_precision_and_recall_of_its_labels(costs, focus):
    metric, observed, (chances, *_) = case("logloss/2")
    found = judge_labels(ScoredRows(metric, observed, costs=costs), chances, ["a", "b"])
    assert (found.focus, found.threshold) == (focus, 1 / sum(costs))
    actual, weights = observed.target == focus, observed.weights
    for row in found.by_threshold:
        said = metric.by_class(chances)[:, focus] > row.threshold
        cost = np.average(np.where(actual, max(costs), 1) * (said != actual), weights=weights)
        shares = [
            score(actual, said, sample_weight=weights)
            for score in (reference.precision_score, reference.recall_score)
        ]
        assert [row.cost, row.precision, row.recall] == pytest.approx([cost, *shares])
    by_threshold = {row.threshold: row for row in found.by_threshold}
    assert found.cost == pytest.approx(by_threshold[found.threshold].cost)
    assert found.classes[focus].recall == pytest.approx(by_threshold[found.threshold].recall)
    assert found.over_likeliest.baseline == pytest.approx(by_threshold[0.5].cost)


def test_among_three_classes_costs_give_cheaper_labels_than_the_likeliest():
    metric, observed, (chances, *_) = case("logloss/3", rows=3000)
    found = judge_labels(ScoredRows(metric, observed, costs=[1, 6, 1]), chances, ["a", "b", "c"])
    said = (chances * [1, 6, 1]).argmax(1)
    recalls = reference.recall_score(
        observed.target, said, average=None, sample_weight=observed.weights
    )
    assert [each.recall for each in found.classes] == pytest.approx(recalls)
    assert found.over_likeliest.is_clear_gain
    assert found.cost == pytest.approx(min(row.cost for row in found.by_threshold), rel=0.05)


def test_a_class_that_is_never_predicted_is_said_to_be_missed():
    metric, observed, _ = case("logloss/2")
    observed.target[20:] = 0
    found = judge_labels(ScoredRows(metric, observed), np.full(400, 0.1), ["good", "bad"])
    assert found.caught() == f"finds none of the {observed.target.sum():.0f} rows of bad"
    assert found.accuracy == pytest.approx(found.commonest_accuracy)
