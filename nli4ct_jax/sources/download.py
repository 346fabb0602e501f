"""Downloads the official NLI4CT release, which declares no licence and so cannot be shipped."""

import hashlib
import http.client
import logging
import os
import pathlib
import urllib.request

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError

URL = (
    "https://raw.githubusercontent.com/ai-systems/nli4ct/8e8e5fc506b916984011873403b9ea5ed6dd96c2/Complete_dataset.zip"
)
SHA256 = "dd972c46e69a5bc5e5fb74c2105b5444722d81879ab96b214545b943e4e7ebbe"
_TIMEOUT_SECONDS = 30
_MAX_BYTES = 64 << 20

log = logging.getLogger(__name__)


def fetch_dataset() -> pathlib.Path:
    """The path of the cached zip, downloaded first if it is absent or damaged."""
    path = files.cache_folder() / "Complete_dataset.zip"
    if path.exists() and _is_official(path.read_bytes()):
        return path
    url = os.environ.get("NLI4CT_DATA_URL", URL)
    cure = f"Download {URL} another way, and pass it as --data=Complete_dataset.zip."
    log.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"Cannot download NLI4CT ({error}). {cure}") from error
    if not _is_official(content):
        raise UserError(f"The file at {url} does not have the SHA-256 checksum {SHA256}. {cure}")
    files.write_whole(path, content)
    return path


def _is_official(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256
