"""The three modes, as ways to turn a claim and its lines into examples. Nothing below here asks which mode it is."""

import dataclasses
import enum
import functools
import logging
import zlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.core.claim import ENTAILMENT, Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import NO_SECTION
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.inputs import features
from nli4ct_jax.engine.inputs.blocks import headings_to_read
from nli4ct_jax.engine.inputs.examples import ABSENT, Example, Piece, Template
from nli4ct_jax.engine.inputs.windows import Window, WindowFitter
from nli4ct_jax.models.tokenizer import Tokenizer

# A claim that leaves the lines fewer tokens than this is refused, since a claim is never cut.
_MIN_ROOM = 16
_BATCH_SIZE, _SINGLE_LINE_BATCH_SIZE = 4, 32

log = logging.getLogger(__name__)


class Stage(enum.StrEnum):
    """One trained model of a run."""

    JOINT = "joint"  # A claim with all its lines: evidence and verdict.
    EVIDENCE = "evidence"  # A claim with one line.
    VERDICT = "verdict"  # A claim with the lines that the stage before selected.
    PROMPT = "prompt"  # A claim with all its lines: verdict only.

    @property
    def gives_evidence(self) -> bool:
        return self in (Stage.JOINT, Stage.EVIDENCE)

    @property
    def gives_verdict(self) -> bool:
        return self != Stage.EVIDENCE


STAGES = {"joint": (Stage.JOINT,), "pipeline": (Stage.EVIDENCE, Stage.VERDICT), "prompt": (Stage.PROMPT,)}


@dataclasses.dataclass(frozen=True)
class Layout:
    stage: Stage
    config: TrainConfig
    tokenizer: Tokenizer

    @property
    def window(self) -> int:
        return (self.config.line_window if self.stage == Stage.EVIDENCE else None) or self.config.window

    @property
    def batch_size(self) -> int:
        return self.config.batch_size or (_SINGLE_LINE_BATCH_SIZE if self.stage == Stage.EVIDENCE else _BATCH_SIZE)

    def check(self, claims: Sequence[Claim]) -> None:
        """Refuses a claim that is too long, and says so if sections will be cut."""
        cut = sum(_LaidOutClaim(self, claim).is_cut() for claim in claims)
        if cut:
            log.warning(
                "--long_sections=truncate: %d of %d claims have lines that the %s stage never reads.",
                *(cut, len(claims), self.stage),
            )

    def evidence_examples(self, claim: Claim) -> list[Example]:
        """Examples whose spans cover the lines. One that is whole gives the verdict as well."""
        return _LaidOutClaim(self, claim).evidence_examples()

    def verdict_example(self, claim: Claim, scores: Float[np.ndarray, " lines"] | None, threshold: float) -> Example:
        """One example of the best lines that fit: by their evidence `scores`, or else by word overlap."""
        return _LaidOutClaim(self, claim).verdict_example(scores, threshold)

    def training_examples(self, claim: Claim) -> list[Example]:
        """Examples in which each label that the claim has, and the stage learns, counts once."""
        sheet = _LaidOutClaim(self, claim)
        gold = claim.gold_lines
        examples = sheet.evidence_examples() if self.stage.gives_evidence and gold is not None else []
        if self.stage.gives_verdict and claim.label and not any(example.is_whole for example in examples):
            scores = None
            if gold is not None and self.stage != Stage.PROMPT:
                # The gold lines first, in their order, and then the others in an order fixed by the seed.
                rng = np.random.default_rng([self.config.seed, zlib.crc32(claim.id.encode())])
                scores = np.where(gold, 1, rng.uniform(0, 0.5, len(gold)))
            examples.append(sheet.verdict_example(scores, threshold=0.5))
        return examples

    def template(self, claim: Claim) -> Template:
        encode, control, style = self.tokenizer.encode, self.tokenizer.control, self.config.layout
        plain = Template(control, encode(claim.text, opens=True))
        # A general NLI pair has a premise, and no trial or section to name.
        if self.stage == Stage.EVIDENCE or claim.section == NO_SECTION:
            return dataclasses.replace(plain, claim_first=self.stage != Stage.EVIDENCE and style != "trial_first")
        trials, section = len(claim.texts), claim.section
        primary, secondary = encode("primary trial:", opens=self.stage != Stage.PROMPT), encode("secondary trial:")
        named = dataclasses.replace(plain, claim_first=style != "trial_first", openers=(primary, secondary)[:trials])
        separator, comma = (control.separator,), encode(",", opens=True)
        separated = dataclasses.replace(named, openers=((), separator)[:trials])
        one_text = dataclasses.replace(control, middle=())
        match self.stage, style:
            case Stage.PROMPT, "trial_first":
                return dataclasses.replace(named, preamble=encode(f"{section} of the", opens=True), joiner=comma)
            case Stage.PROMPT, "paper":
                return dataclasses.replace(separated, preamble=encode(section, opens=True) + separator, joiner=comma)
            case Stage.PROMPT, "prose":
                openers = tuple(encode(f"the evidence from CTR{number + 1} is") for number in range(trials))
                return Template(one_text, plain.claim, True, encode(f"the section is {section}"), openers, comma)
            case Stage.PROMPT, "statement":
                return Template(one_text, plain.claim, claim_first=True)
            case Stage.JOINT, "paper":
                return dataclasses.replace(separated, joiner=separator)
        return named


class _LaidOutClaim:
    """One claim under one layout, holding what its examples share."""

    def __init__(self, layout: Layout, claim: Claim):
        self._layout = layout
        self._claim = claim
        self._template = layout.template(claim)
        self._truncates = layout.config.long_sections == "truncate"
        self._reads_no_lines = layout.config.layout == "statement"
        self._room = layout.window - self._template.overhead
        if self._room < _MIN_ROOM:
            length = len(self._template.claim)
            raise UserError(
                f"Claim {claim.id} has {length} tokens, and the limit is {length + self._room - _MIN_ROOM} "
                f"in a window of {layout.window}. Shorten the claim, or train with a larger window."
            )

    def is_cut(self) -> bool:
        if not self._truncates or self._layout.stage == Stage.VERDICT or self._reads_no_lines:
            return False
        lines = self.fitter.lines
        groups = [[line] for line in lines] if self._layout.stage == Stage.EVIDENCE else [lines]
        return not all(map(self.fitter.fits, groups))

    @functools.cached_property
    def fitter(self) -> WindowFitter:
        lines: list[Piece] = []
        headings: list[list[int]] = []
        for trial, texts in enumerate(self._claim.texts):
            first = len(lines)
            lines += (Piece(first + i, trial, self._layout.tokenizer.encode(text)) for i, text in enumerate(texts))
            headings += ([first + i for i in above] for above in headings_to_read(texts))
        return WindowFitter(self._template, self._room, lines, headings)

    def evidence_examples(self) -> list[Example]:
        fitter = self.fitter
        if self._layout.stage == Stage.EVIDENCE:
            parts = slice(1 if self._truncates else None)
            windows = [Window([piece]) for line in fitter.lines for piece in fitter.split(line, fitter.room)[parts]]
        else:
            windows = [Window(fitter.cut(fitter.lines))] if self._truncates else list(fitter.windows())
        is_whole = self._layout.stage.gives_verdict and len(windows) == 1
        gold = self._claim.gold_lines
        return [self._example(window, gold, is_whole) for window in windows]

    def verdict_example(self, scores: Float[np.ndarray, " lines"] | None, threshold: float) -> Example:
        if self._reads_no_lines:
            return self._example(Window([]), gold=None, is_whole=True)
        fitter = self.fitter
        ranked = np.argsort(-(features.word_overlap(self._claim) if scores is None else scores), kind="stable")
        if self._layout.stage == Stage.VERDICT and scores is not None:
            ranked = ranked[: max(1, np.count_nonzero(scores > threshold))]
        pieces = fitter.cut([fitter.lines[i] for i in sorted(ranked)]) if self._truncates else fitter.best(ranked)
        return self._example(Window(pieces), gold=None, is_whole=True)

    @functools.cached_property
    def _features(self) -> Float[np.ndarray, "lines features"]:
        if self._layout.stage.gives_evidence and self._layout.config.line_features:
            return features.line_features(self._claim)
        return np.zeros((len(self.fitter.lines), 0), np.float32)

    def _example(self, window: Window, gold: Sequence[bool] | None, is_whole: bool) -> Example:
        token_ids, span_ids, second_segment = self._template.arrange(window.pieces, window.context)
        spans = window.pieces if self._layout.stage.gives_evidence else ()
        lines = np.array([piece.line for piece in spans], np.int32)
        label, is_neutral = self._claim.label, self._claim.is_neutral
        return Example(
            token_ids=np.array(token_ids, np.int32),
            span_ids=np.array(span_ids, np.int16),
            second_segment=second_segment,
            lines=lines,
            features=self._features[lines],
            evidence=np.array([gold[p.line] if gold and p.opens_line else ABSENT for p in spans], np.int8),
            verdict=int(label == ENTAILMENT) if is_whole and label else ABSENT,
            is_whole=is_whole,
            neutral=int(is_neutral) if is_whole and is_neutral is not None else ABSENT,
        )
