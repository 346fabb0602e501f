import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from support import make_claim

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.ensemble import Member, Probabilities, Thresholds, combine, decide, prediction


def member(entailment, lines=None, thresholds=(0.5, 0.5)):
    return Member([Probabilities(entailment, None if lines is None else np.array(lines))], Thresholds(*thresholds))


def test_probabilities_and_thresholds_share_the_weights():
    system = combine([member(0.2, [1.0, 0.0], (0.3, 0.2)), member(0.7, [0.5, 0.5], (0.8, 0.7))], [0.4, 0.6])
    assert system.probabilities[0].entailment == pytest.approx(0.5)
    assert system.probabilities[0].evidence == pytest.approx([0.7, 0.3])
    assert (system.thresholds.verdict, system.thresholds.evidence) == pytest.approx((0.6, 0.5))


def test_a_verdict_only_member_leaves_the_evidence_alone():
    system = combine([member(0.2, [0.9], (0.5, 0.3)), member(0.8, None, (0.5, 0.9))], [1, 3])
    assert system.probabilities[0].entailment == pytest.approx(0.65)
    assert (system.probabilities[0].evidence.tolist(), system.thresholds.evidence) == ([0.9], 0.3)
    assert decide([make_claim("", ["a"])], combine([member(0.8)], [1]))["claim"].evidence is None


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, float("nan")]])
def test_bad_weights(weights):
    with pytest.raises(UserError, match="--weights"):
        combine([member(0.1), member(0.2)], weights)


PROBABILITY = st.floats(0, 1)
LINES = st.lists(PROBABILITY, min_size=7, max_size=7)


@hypothesis.given(st.lists(st.tuples(PROBABILITY, LINES, st.floats(0.01, 9)), min_size=1, max_size=4))
def test_an_ensemble_lies_between_its_members_whatever_their_order_or_scale(rows):
    members, weights = [member(p, lines) for p, lines, _ in rows], [weight for *_, weight in rows]
    [found] = combine(members, weights).probabilities
    [other] = combine(members[::-1], [3 * weight for weight in weights[::-1]]).probabilities
    assert [found.entailment, *found.evidence] == pytest.approx([other.entailment, *other.evidence])
    lines = np.array([lines for _, lines, _ in rows])
    assert (lines.min(0) - 1e-9 <= found.evidence).all()
    assert (found.evidence <= lines.max(0) + 1e-9).all()


@hypothesis.given(LINES, st.integers(1, 8))
def test_the_cap_keeps_the_likeliest_lines_of_both_trials(lines, cap):
    said = prediction(make_claim("", "abc", "defg"), Probabilities(0.5, np.array(lines)), Thresholds(), cap)
    kept = [said.evidence_probabilities[trial][i] for trial in (0, 1) for i in said.evidence[trial]]
    above = sorted((p for trial in said.evidence_probabilities for p in trial if p > 0.5), reverse=True)
    assert sorted(kept, reverse=True) == above[:cap]
