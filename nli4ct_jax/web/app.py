"""The page's requests: read a file's text, audit a text sentence by sentence, and make the report."""

import collections
import importlib.resources
import json
import secrets
import threading
from collections.abc import Iterator
from typing import Any

import pydantic
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from nli4ct_jax.checking.audit import Audit, Remark, outcome_table
from nli4ct_jax.checking.system import System
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.reporting import page, spreadsheet, wording
from nli4ct_jax.sources import manuscript, trial_files
from nli4ct_jax.sources.fields import normal_id
from nli4ct_jax.sources.library import Library

_STATIC = importlib.resources.files("nli4ct_jax.web") / "static"
_AUDITS_KEPT = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _AuditRequest(pydantic.BaseModel):
    text: str
    trial: str = ""  # An id. Never a path: the page has no business with this machine's files.
    record_name: str = ""
    record: pydantic.Base64Bytes = b""
    whole: bool = False


class _ReportRequest(pydantic.BaseModel):
    audit: str
    format: str = "html"
    remarks: dict[str, Remark] = {}


def application(system: System, library: Library, port: int) -> Starlette:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
    service = _Service(system, library)

    async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Other sites can make a browser send requests here, or give their own name to this address."""
        host, length = request.headers.get("host"), request.headers.get("content-length", "")
        if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            response: Response = _error("Only this server's own page may use it.", 403)
        elif request.method == "POST" and not (length.isdecimal() and int(length) <= manuscript.MAX_BYTES):
            response = _error(f"That is over the limit of {manuscript.MAX_BYTES >> 20} MB.", 413)
        else:
            response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    style = page.templates().get_template("style.css").render()
    return Starlette(
        routes=[
            Route("/report.css", lambda request: Response(style, media_type="text/css")),
            Route("/text", service.text, methods=["POST"]),
            Route("/audit", service.audit, methods=["POST"]),
            Route("/report", service.report, methods=["POST"]),
            Mount("/", StaticFiles(directory=str(_STATIC), html=True)),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={
            UserError: lambda request, error: _error(str(error)),
            pydantic.ValidationError: lambda request, error: _error("The request is malformed. Reload the page."),
        },
    )


def _error(message: str, status: int = 400) -> Response:
    return Response(json.dumps({"error": message}), status, media_type="application/json")


class _Service:
    def __init__(self, system: System, library: Library):
        self._system, self._library = system, library
        self._turn = threading.Lock()  # Taken for one sentence at a time, so that two tabs take turns.
        self._audits: collections.OrderedDict[str, Audit] = collections.OrderedDict()
        self._show: Any = page.templates().get_template("macros.html").module

    async def text(self, request: Request) -> Response:
        """The body is the file itself: a form's upload would be spooled to disk."""
        read = await run_in_threadpool(
            manuscript.manuscript_of, await request.body(), request.query_params.get("name", "")
        )
        return Response(json.dumps({"text": read.text}), media_type="application/json")

    async def audit(self, request: Request) -> Response:
        given = _AuditRequest.model_validate_json(await request.body())
        return StreamingResponse(await run_in_threadpool(self._start, given), media_type="application/x-ndjson")

    async def report(self, request: Request) -> Response:
        given = _ReportRequest.model_validate_json(await request.body())
        if (audit := self._audits.get(given.audit)) is None:
            raise UserError("The server no longer holds this audit. Check the text again; your notes are kept.")
        if (suffix := f".{given.format}") in spreadsheet.SUFFIXES:
            return Response(spreadsheet.format_table(spreadsheet.audit_table(audit, given.remarks), suffix))
        return HTMLResponse(page.audit_page(audit, given.remarks))

    def _start(self, given: _AuditRequest) -> Iterator[str]:
        """Refuses bad input now, while the reply can still be an error."""
        text = manuscript.Manuscript(given.text)
        span = text.span(given.whole)
        if given.record_name:
            trial = trial_files.only_trial(
                trial_files.entries_in(given.record, given.record_name, given.record_name), given.record_name
            )
        else:
            trial = self._library.by_id(normal_id(given.trial) or text.trial_id(), "The trial")
        return (json.dumps(event) + "\n" for event in self._events(text, span, trial, text.claims(trial, span)))

    def _events(
        self, text: manuscript.Manuscript, span: tuple[int, int], trial: Trial, claims: list[Claim]
    ) -> Iterator[dict[str, Any]]:
        sentences = [text.text[slice(*claim.span)] for claim in claims]
        yield {"trial": self._show.trial(trial), "sentences": sentences, "gaps": page.gaps(text.text, span, claims)}
        findings = []
        try:
            for claim in claims:
                with self._turn:
                    findings += self._system.check([claim])
                status = findings[-1].status
                names = {"status": status, "label": wording.status(status), "mark": wording.MARKS[status]}
                yield {"sentence": int(claim.id), **names, "details": self._show.parts(findings[-1])}
            with self._turn:
                audit = Audit(text.text, span, trial, tuple(findings), outcome_table(self._system, claims, trial))
                self._audits[key := secrets.token_urlsafe()] = audit
                if len(self._audits) > _AUDITS_KEPT:
                    self._audits.popitem(last=False)
        except UserError as error:
            yield {"error": str(error)}
            return
        # Of a single claim, it would only say that every outcome goes unreported.
        outcomes = self._show.outcomes(audit.outcomes, trial) if len(claims) > 1 else ""
        yield {
            "audit": key,
            "summary": f"{wording.extent(audit)}: {wording.tally(findings)}. {wording.mismatch(audit)}",
            "outcomes": outcomes,
        }
