"""Serves the page on loopback. A manuscript is held in memory only, and only for the report."""

import contextlib
import socket
from collections.abc import Iterator

import uvicorn

from nli4ct_jax.checking.system import System
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.sources.library import Library
from nli4ct_jax.web.app import application

HOST = "127.0.0.1"


@contextlib.contextmanager
def listening(port: int) -> Iterator[socket.socket]:
    """Takes the port at once, so that one that is in use is reported before the model is loaded."""
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port} ({error}). Choose another --port.") from error
    with listener:
        yield listener


def serve(listener: socket.socket, system: System, library: Library) -> None:
    port = listener.getsockname()[1]
    print(f"Open http://{HOST}:{port}/ in a browser. Ctrl-C stops the server.", flush=True)
    config = uvicorn.Config(application(system, library, port), log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
