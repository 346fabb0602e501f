"""From a claim and its lines to examples and batches."""

import collections
import itertools

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from support import make_claim

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.examples import ABSENT
from nli4ct_jax.engine.inputs.layouts import Layout, Stage
from nli4ct_jax.models.pretrained import Pretrained

PAIR = make_claim("men can join", ["fever", "rash"], ["colitis"], label="Entailment", evidence=((1,), (0,)))


@pytest.fixture(scope="module")
def layout(checkpoint):
    tokenizer = Pretrained(checkpoint("bert")).tokenizer
    return lambda stage, **settings: Layout(Stage(stage), TrainConfig(mode="prompt", **settings), tokenizer)


def text(layout, example):
    pieces = map(layout.tokenizer.backend.id_to_token, example.token_ids)
    return " ".join(pieces).replace(" ##", "")


@pytest.mark.parametrize(
    ("stage", "style", "expected"),
    [
        ("joint", "paper", "[CLS] men can join [SEP] fever [SEP] rash [SEP] colitis [SEP]"),
        ("evidence", "paper", "[CLS] fever [SEP] men can join [SEP]"),
        ("verdict", "paper", "[CLS] men can join [SEP] primary trial : rash secondary trial : colitis [SEP]"),
        ("prompt", "paper", "[CLS] men can join [SEP] eligibility [SEP] fever , rash [SEP] colitis [SEP]"),
        ("prompt", "statement", "[CLS] men can join [SEP]"),
        (
            "prompt",
            "prose",
            "[CLS] men can join the section is eligibility the evidence from ctr1 is fever , rash "
            "the evidence from ctr2 is colitis [SEP]",
        ),
        ("joint", "trial_first", "[CLS] primary trial : fever rash secondary trial : colitis [SEP] men can join [SEP]"),
    ],
)
def test_each_layout(layout, stage, style, expected):
    chosen = layout(stage, layout=style)
    assert text(chosen, chosen.training_examples(PAIR)[0]) == expected


def test_a_window_repeats_the_claim_and_the_headings_in_force(layout):
    lines = ["Inclusion Criteria:", "fever", "Exclusion Criteria:", *["rash and colitis"] * 40]
    joint = layout("joint", window=64)
    last = text(joint, joint.evidence_examples(make_claim("men can join", ["fever"], lines))[-1])
    assert last.startswith("[CLS] secondary trial : exclusion criteria : rash and colitis")
    assert last.endswith("[SEP] men can join [SEP]")


LINE = st.one_of(
    st.sampled_from(["", "  ", "Exclusion Criteria:", "Results 2:", "Arm/Group Title: placebo", "a [SEP] b"]),
    st.integers(1, 90).map(lambda count: "fever " * count),
)
TRIALS = st.lists(st.lists(LINE, min_size=1, max_size=25), min_size=1, max_size=2)


@hypothesis.given(
    TRIALS, st.sampled_from(["joint", "evidence"]), st.sampled_from(["paper", "trial_first"]), st.integers(32, 130)
)
def test_windows_hold_every_token_and_every_label_once(layout, trials, stage, style, window):
    chosen = layout(stage, layout=style, window=window)
    evidence = tuple(tuple(range(0, len(lines), 3)) for lines in trials)
    claim = make_claim("men can join", *trials, label="Entailment", evidence=evidence)
    read = collections.defaultdict(list)
    for example in chosen.evidence_examples(claim):
        for span, line in enumerate(example.lines):
            read[line] += example.token_ids[example.span_ids == span].tolist()
    assert read == dict(enumerate(list(chosen.tokenizer.encode(line)) for lines in trials for line in lines))

    examples = chosen.training_examples(claim)
    labels = [pair for each in examples for pair in zip(each.lines, each.evidence, strict=True) if pair[1] != ABSENT]
    assert labels == list(enumerate(claim.gold_lines))
    assert sum(each.verdict != ABSENT for each in examples) == (stage == "joint")
    assert all(each.size <= window and "men can join" in text(chosen, each) for each in examples)


@pytest.mark.parametrize("stage", ["joint", "verdict", "prompt"])
def test_the_deciding_line_last_of_150_reaches_the_verdict(layout, stage):
    claim = make_claim("nobody had colitis", [*["fever and rash"] * 149, "colitis 2 of 50"])
    chosen, scores = layout(stage, window=64), None if stage == "prompt" else np.arange(150) // 149
    assert "colitis 2 of 50" in text(chosen, chosen.verdict_example(claim, scores, 0.5))


@pytest.mark.parametrize("long_sections", ["windows", "truncate"])
def test_the_claim_stays_whole_or_is_refused(layout, long_sections):
    chosen = layout("joint", window=64, long_sections=long_sections)
    [example, *_] = chosen.evidence_examples(make_claim("men " * 42, ["fever " * 500]))
    assert text(chosen, example).count("men") == 42
    with pytest.raises(UserError, match="has 43 tokens, and the limit is 42"):
        chosen.check([make_claim("men " * 43, ["fever"])])


@hypothesis.given(st.lists(st.integers(1, 500), min_size=1, max_size=60), st.integers(1, 9), st.integers(0, 3000))
def test_an_epoch_holds_each_example_once_in_a_row_that_fits(sizes, batch_size, shape_cost):
    lengths = batching.row_lengths(sizes, 500, shape_cost)
    assert ((lengths >= sizes) & (lengths <= 500)).all()
    schedule = batching.Schedule(lengths, batch_size, seed=shape_cost)
    steps = schedule.steps_per_epoch
    updates = [update.tolist() for update in itertools.islice(schedule.updates(), 2 * steps)]
    for epoch in (updates[:steps], updates[steps:]):
        assert sorted(itertools.chain(*epoch)) == list(range(len(sizes)))
    assert [next(schedule.updates(step)).tolist() for step in range(2 * steps)] == updates
