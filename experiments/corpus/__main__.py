"""Trains on NLI4CT's training claims together with the corpus's claims on its trials.

python -m experiments.corpus --data=nli4ct --out=runs/corpus --claims=4600 --flagfile=experiments/corpus.flags

Any flag of `nli4ct train` that sets the model or its training may follow.
"""

import dataclasses
import itertools
import logging
import random
import sys

from experiments.corpus import nli4ct
from nli4ct_jax.cli import flags
from nli4ct_jax.cli.system import start_jax
from nli4ct_jax.engine import allocator
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.sources.release import Release
from nli4ct_jax.training import trainer
from nli4ct_jax.training.interrupts import Interrupted

_PACKET = 6


@dataclasses.dataclass(frozen=True)
class Options:
    data: str = flags.flag("An NLI4CT zip or folder, or nli4ct.")
    out: str = flags.flag("The run folder.")
    claims: int | None = flags.flag("Use only so many written claims. A smaller number's are among a larger's.", None)
    room: int | None = flags.flag(
        "Show a written claim only its deciding lines, and others up to so many characters in all.", None
    )


def main() -> None:
    allocator.restart_tuned()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("nli4ct_jax").setLevel(logging.INFO)
    given = flags.parse("train", [Options, TrainConfig], sys.argv[1:])
    options, config = flags.build(Options, given), flags.build(TrainConfig, given)
    release = Release(options.data)
    packets = list(itertools.batched(nli4ct.claims(release, options.room), _PACKET, strict=True))
    random.Random(0).shuffle(packets)
    # Those with only two labels come last.
    packets.sort(key=lambda packet: all(claim.is_neutral is None for claim in packet))
    written = list(itertools.islice(itertools.chain.from_iterable(packets), options.claims))
    start_jax(rows_at_once=config.batch_size or len(written))
    try:
        trainer.train(config, release.split("train"), release.split("dev"), options.out, written)
    except Interrupted as stop:
        sys.exit(128 + stop.signal_number)


if __name__ == "__main__":
    main()
