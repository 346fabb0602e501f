"""Fetches a record from ClinicalTrials.gov, and keeps it. Only the trial's id is sent."""

import datetime
import hashlib
import logging
import os
import pathlib
import time

import requests
import requests.adapters
import urllib3

from nli4ct_jax import files
from nli4ct_jax.errors import UserError

URL = "https://clinicaltrials.gov/api/v2"
_KEPT_DAYS = 7
_TIMEOUT_SECONDS = 20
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


class Registry:
    def __init__(self, refresh: bool = False):
        """With `refresh`, a copy in the cache is not used."""
        self._refresh = refresh
        self._url = os.environ.get("NLI4CT_REGISTRY_URL", URL).rstrip("/")
        self._folder = files.cache_folder() / "registry" / hashlib.sha256(self._url.encode()).hexdigest()[:8]
        self._next_request = 0.0

    def record(self, nct_id: str) -> tuple[pathlib.Path, str]:
        """The record's file in the cache, and the date on which it was fetched."""
        path = self._folder / f"{nct_id}.json"
        is_kept = not self._refresh and path.exists() and _is_record(path.read_bytes())
        if not is_kept or time.time() - path.stat().st_mtime > _KEPT_DAYS * 86400:
            try:
                content = self._download(nct_id)
            except UserError as error:
                if not is_kept:
                    raise
                log.warning("%s Using the copy in the cache.", error)
            else:
                with files.writing(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
                files.write_whole(path, content)
        return path, datetime.date.fromtimestamp(path.stat().st_mtime).isoformat()

    def _download(self, nct_id: str) -> bytes:
        url = f"{self._url}/studies/{nct_id}"
        cure = "Try again later, or download the record as JSON from the website and pass the file."
        time.sleep(max(0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + _SECONDS_APART
        log.info("Fetching %s", url)
        try:
            with requests.Session() as session:
                session.mount(self._url, requests.adapters.HTTPAdapter(max_retries=_RETRY))
                with session.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response:
                    content = response.raw.read(_MAX_BYTES + 1, decode_content=True)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise UserError(f"Cannot fetch {url} ({type(error).__name__}). {cure}") from error
        if response.status_code in (400, 404):
            raise UserError(f"The registry has no trial {nct_id} (HTTP {response.status_code}). Check the id.")
        if not response.ok:
            raise UserError(f"Cannot fetch {url} (HTTP {response.status_code}). {cure}")
        if len(content) > _MAX_BYTES:
            raise UserError(f"{url} is over the limit of {_MAX_BYTES >> 20} MB for one record.")
        if not _is_record(content):
            raise UserError(f"{url} answered with something other than a record. {cure}")
        return content


def _is_record(content: bytes) -> bool:
    try:
        return "protocolSection" in files.parse_json(content, "")
    except UserError, UnicodeDecodeError, TypeError:
        return False
