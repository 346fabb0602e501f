"""Shows how much of the evidence task is one decision: whether the expert marked a trial's whole section.

python -m experiments.whole_sections --data training_data.zip

Each model is the evidence head's prior, which reads only the line features. It is scored on the fold of --holdout=300.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from experiments.corpus import nli4ct
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.engine.inputs.features import line_features
from nli4ct_jax.sources.release import Release
from nli4ct_jax.training import prior
from nli4ct_jax.training.folds import hold_out

_NEARLY_WHOLE, _FOLD, _WRITTEN, _SUREST = 0.8, 300, 4000, 0.99


class Lines(NamedTuple):
    features: np.ndarray
    gold: np.ndarray
    sections: np.ndarray  # A number for each trial of each claim.

    @classmethod
    def of(cls, claims: Sequence[Claim]) -> "Lines":
        sizes = [len(texts) for claim in claims for texts in claim.texts]
        gold = np.array([*(claim.gold_lines or ()) for claim in claims], np.int8)
        return cls(np.concatenate(list(map(line_features, claims))), gold, np.repeat(np.arange(len(sizes)), sizes))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Over each section."""
        return np.array([part.mean(0) for part in np.split(values, np.flatnonzero(np.diff(self.sections)) + 1)])

    @property
    def is_whole(self) -> np.ndarray:
        return self.means(self.gold) >= _NEARLY_WHOLE


def _fitted(features: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    network = prior.fitted(features, labels.astype(np.int8), seed=0)
    return lambda given: np.asarray(jax.nn.sigmoid(network(given)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    release = Release(parser.parse_args().data)
    kept, held = hold_out(release.split("train"), _FOLD)
    written = random.Random(0).sample(list(nli4ct.claims(release)), _WRITTEN)
    train, fold, mixed = map(Lines.of, (kept, held, kept + written))
    in_part = ~train.is_whole[train.sections]
    deciding = _fitted(train.features[in_part], train.gold[in_part])(fold.features)
    guessed = _fitted(train.means(train.features), train.is_whole)(fold.means(fold.features))

    def given(whole: np.ndarray) -> np.ndarray:
        return deciding + (1 - deciding) * np.minimum(whole, _SUREST)[fold.sections]

    print("| model | log loss | evidence F1 |\n| --- | ---: | ---: |")
    for name, chances in {
        "each line alone": _fitted(train.features, train.gold)(fold.features),
        f"the same, with {_WRITTEN:,} written claims": _fitted(mixed.features, mixed.gold)(fold.features),
        "the whole section, or else each line": given(guessed),
        "the same, told which sections are whole": given(fold.is_whole),
    }.items():
        loss, chosen = -np.log(np.where(fold.gold, chances, 1 - chances).clip(1e-4)).mean(), chances > 0.5
        print(f"| {name} | {loss:.2f} | {200 * (chosen * fold.gold).sum() / (chosen.sum() + fold.gold.sum()):.1f} |")
    accuracy = np.mean((guessed > 0.5) == fold.is_whole)
    print(f"\nWhole sections are told from the others with an accuracy of {accuracy:.1%}.")


if __name__ == "__main__":
    main()
