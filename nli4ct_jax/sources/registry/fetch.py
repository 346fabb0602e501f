"""Fetches a record from ClinicalTrials.gov, and keeps it. Only the trial's id is sent."""

import contextlib
import dataclasses
import datetime
import hashlib
import logging
import os
import pathlib
import queue
import threading
import time

import requests
import requests.adapters
import urllib3

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.trial_files import entries_in

URL = "https://clinicaltrials.gov/api/v2"
_KEPT_DAYS = 7
_TIMEOUT_SECONDS, _DEADLINE_SECONDS = 20, 60
_CURE = "Try again later, or download the record as JSON from the website and pass the file."
_MAX_BYTES = 64 << 20
_RETRY = urllib3.Retry(
    total=6,
    connect=2,
    read=2,
    status=3,
    backoff_factor=1,
    status_forcelist=[429, *range(500, 600)],
    retry_after_max=30,
    raise_on_status=False,
)
# The registry publishes no limit, and its clients keep under about 50 requests a minute.
_SECONDS_APART = 1.25

log = logging.getLogger(__name__)


_turn = threading.Lock()
_next_request: dict[str, float] = {}  # By the registry's address, for all threads.


def fetch_trial(nct_id: str, refresh: bool = False) -> Trial:
    """With `refresh`, a copy in the cache is not used."""
    path = cached_path(nct_id)
    kept = None
    with contextlib.suppress(UserError):  # Absent or damaged.
        kept = None if refresh else _trial(files.read_bytes(path), path, path.stat().st_mtime)
    if kept and time.time() - path.stat().st_mtime <= _KEPT_DAYS * 86400:
        return kept
    url = f"{_address()}/studies/{nct_id}"
    try:
        content = _download(url, nct_id)
        trial = _trial(content, url, time.time())
    except UserError as error:
        if not kept:
            raise
        log.warning("%s Using the copy in the cache.", error)
        return kept
    with contextlib.suppress(UserError):  # Without a cache it is only fetched again.
        files.write_whole(path, content)
    return trial


def cached_path(nct_id: str) -> pathlib.Path:
    return files.cache_folder() / "registry" / hashlib.sha256(_address().encode()).hexdigest()[:8] / f"{nct_id}.json"


def _address() -> str:
    return os.environ.get("NLI4CT_REGISTRY_URL", URL).rstrip("/")


def _trial(content: bytes, source: object, fetched: float) -> Trial:
    try:
        [entry] = entries_in(content, "record.json", source)
        trial = entry.load() if entry.is_registered else None
    except UserError, ValueError:
        trial = None
    if trial is None:
        raise UserError(f"{source} answered with something other than a record. {_CURE}")
    return dataclasses.replace(trial, fetched=datetime.date.fromtimestamp(fetched).isoformat())


def _download(url: str, nct_id: str) -> bytes:
    with _turn:
        time.sleep(max(0, _next_request.get(_address(), 0) - time.monotonic()))
        _next_request[_address()] = time.monotonic() + _SECONDS_APART
    log.info("Fetching %s", url)
    # A time-out bounds only each wait. The thread is a daemon, so a server that drips bytes cannot hold up the exit.
    replies: queue.Queue[tuple[int, bytes] | Exception] = queue.Queue()
    threading.Thread(target=lambda: replies.put(_request(url)), daemon=True).start()
    try:
        reply = replies.get(timeout=_DEADLINE_SECONDS)
    except queue.Empty:
        raise UserError(f"Cannot fetch {url} within {_DEADLINE_SECONDS} seconds. {_CURE}") from None
    if isinstance(reply, Exception):
        raise UserError(f"Cannot fetch {url} ({type(reply).__name__}). {_CURE}") from reply
    status, content = reply
    if status in (400, 404):
        raise UserError(f"The registry has no trial {nct_id} (HTTP {status}). Check the id.")
    if status >= 400:
        raise UserError(f"Cannot fetch {url} (HTTP {status}). {_CURE}")
    if len(content) > _MAX_BYTES:
        raise UserError(f"{url} is over the limit of {_MAX_BYTES >> 20} MB for one record.")
    return content


def _request(url: str) -> tuple[int, bytes] | Exception:
    try:
        with requests.Session() as session:
            session.mount(_address(), requests.adapters.HTTPAdapter(max_retries=_RETRY))
            with session.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response:
                return response.status_code, response.raw.read(_MAX_BYTES + 1, decode_content=True)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        return error
