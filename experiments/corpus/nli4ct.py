"""The claims in the experts' voice, on NLI4CT's trials."""

import json
from collections.abc import Iterator

from experiments.corpus.registry import FOLDER
from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.release import Release

_IS_NEUTRAL = {"not_mentioned": True, "contradicted": False}


def claims(release: Release) -> Iterator[Claim]:
    """Each with the lines that its writer saw, and with evidence as the experts mark it: a whole section, or lines."""
    for path in sorted(FOLDER.glob("nli4ct-*.jsonl")):
        for number, packet in enumerate(map(json.loads, path.read_text().splitlines())):
            section, seen, trials = packet["section"], [], []
            for each in packet["trials"]:
                texts = release.required(each["id"], path.name).sections[section]
                seen.append(each.get("lines", range(len(texts))))
                trials.append(Trial.of_texts(each["id"], section, [texts[index] for index in seen[-1]]))
            for place, written in enumerate(packet["claims"]):
                evidence = tuple(
                    tuple(at for at, index in enumerate(indices) if is_whole or index in deciding)
                    for indices, deciding, is_whole in zip(seen, written["evidence"], written["whole"], strict=True)
                )
                label = ENTAILMENT if written["label"] == "supported" else CONTRADICTION
                name = f"{path.stem}-{number}-{place}"
                yield Claim(
                    name, written["text"], tuple(trials), section, label, evidence, _IS_NEUTRAL.get(written["label"])
                )
