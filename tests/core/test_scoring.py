import math

import pytest

from selfrag_graph import Policy, Verdict
from selfrag_graph.core import scoring


def verdict(**probabilities):
    return Verdict(probabilities={k.lstrip("_"): p for k, p in probabilities.items()})


@pytest.mark.parametrize(
    ("scores", "total"),
    [((0.91, 0.82, 0.61), 1.580), ((0.23, 0.11, 0.38), 0.415), ((0.74, 0.55, 0.49), 1.165)],
)
def test_the_total_is_the_weighted_sum(scores, total):
    assert scoring.total(Policy(relevance_weight=0.5), *scores) == pytest.approx(total)


def test_fluency_counts_only_when_asked_for():
    assert scoring.total(Policy(), 0, 0, 0, math.log(0.5)) == 0
    assert scoring.total(Policy(fluency_weight=1), 0, 0, 0, math.log(0.5)) == pytest.approx(0.5)


def test_partial_labels_count_half():
    assert scoring.relevance(verdict(relevant=0.5, partial=0.4)) == pytest.approx(0.7)
    assert scoring.support(verdict(full=0.2, partial=0.6, none=0.2)) == pytest.approx(0.5)


def test_utility_runs_from_minus_one_to_one():
    assert scoring.utility(verdict(_1=0.1, _2=0.2, _3=0.2, _4=0.2, _5=0.3)) == pytest.approx(0.2)


def test_confidence_is_support_times_utility():
    assert scoring.confidence(Policy(), 0.1, 0.8, 0.5) == pytest.approx(0.6)


def test_calibrated_confidence_is_the_logistic_function_of_the_score():
    policy = Policy(confidence_bias=-1.05)
    assert scoring.confidence(policy, 0.0, 0.8, 0.5) == pytest.approx(0.5)
    assert scoring.confidence(policy, 1.0, 0.8, 0.5) == pytest.approx(0.7311)
