"""The claims in the experts' voice, on NLI4CT's trials."""

import dataclasses
import json
from collections.abc import Iterator

import numpy as np

from experiments.corpus.registry import FOLDER
from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.engine.inputs.blocks import outline
from nli4ct_jax.engine.inputs.features import word_overlap
from nli4ct_jax.sources.release import Release

_IS_NEUTRAL = {"not_mentioned": True, "contradicted": False}


def claims(release: Release, room: int | None = None) -> Iterator[Claim]:
    """Each with the lines that its writer saw, and with evidence as the experts mark it: a whole section, or lines.

    Given a `room`, each is `shortened` to it instead.
    """
    for path in sorted(FOLDER.glob("nli4ct-*.jsonl")):
        for number, packet in enumerate(map(json.loads, path.read_text().splitlines())):
            section, seen, trials = packet["section"], [], []
            for each in packet["trials"]:
                texts = release.required(each["id"], path.name).sections[section]
                seen.append(each.get("lines", range(len(texts))))
                trials.append(Trial.of_texts(each["id"], section, [texts[index] for index in seen[-1]]))
            for place, written in enumerate(packet["claims"]):
                # The first file names no deciding lines where it marks a whole section.
                takes_whole = room is None or path.stem == "nli4ct-00"
                evidence = tuple(
                    tuple(at for at, index in enumerate(indices) if (is_whole and takes_whole) or index in deciding)
                    for indices, deciding, is_whole in zip(seen, written["evidence"], written["whole"], strict=True)
                )
                label = ENTAILMENT if written["label"] == "supported" else CONTRADICTION
                name = f"{path.stem}-{number}-{place}"
                claim = Claim(
                    name, written["text"], tuple(trials), section, label, evidence, _IS_NEUTRAL.get(written["label"])
                )
                yield claim if room is None else shortened(claim, room)


def shortened(claim: Claim, room: int) -> Claim:
    """With its evidence, and the other lines most like it that fit `room` characters, all under their headings.

    So the number of lines does not give the label away. It teaches only the verdict, since most of its lines decide.
    """
    places, outlines = claim.places, [outline(texts) for texts in claim.texts]

    def with_headings(trial: int, index: int) -> set[tuple[int, int]]:
        return {(trial, each) for each in (*outlines[trial][index].context, index)}

    ranked = [places[at] for at in np.argsort(-word_overlap(claim), kind="stable")]
    ranked = [(trial, index) for trial, index in ranked if not outlines[trial][index].is_heading]
    kept: set[tuple[int, int]] = set()
    for trial, deciding in enumerate(claim.evidence or ()):
        for index in deciding or [next((index for own, index in ranked if own == trial), 0)]:
            kept |= with_headings(trial, index)
    for place in ranked:
        more = kept | with_headings(*place)
        if sum(len(claim.texts[trial][index]) for trial, index in more) <= room:
            kept = more
    trials = tuple(
        Trial.of_texts(each.id, claim.section, [text for index, text in enumerate(texts) if (trial, index) in kept])
        for trial, (each, texts) in enumerate(zip(claim.trials, claim.texts, strict=True))
    )
    return dataclasses.replace(claim, trials=trials, evidence=None)
