"""Check claims against clinical trial reports, in JAX."""

from nli4ct_jax.api import Checker, load_encoder, load_trial
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.reporting.result import AuditResult, EvidenceLine, Result, Scores
from nli4ct_jax.research import TrainResult, evaluate, predict, score, train

__all__ = [
    "AuditResult",
    "Checker",
    "EvidenceLine",
    "Result",
    "Scores",
    "TrainConfig",
    "TrainResult",
    "Trial",
    "UserError",
    "evaluate",
    "load_encoder",
    "load_trial",
    "predict",
    "score",
    "train",
]
