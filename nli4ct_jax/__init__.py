"""Check claims against clinical trial reports, in JAX."""

from nli4ct_jax.api import Checker, load_encoder, load_trial
from nli4ct_jax.data.records import Trial
from nli4ct_jax.errors import UserError
from nli4ct_jax.inference.results import EvidenceLine, Result

__all__ = ["Checker", "EvidenceLine", "Result", "Trial", "UserError", "load_encoder", "load_trial"]
