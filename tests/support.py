"""Ways to call the command line, and to make small inputs."""

import contextlib
import http.server
import io
import json
import os
import pathlib
import subprocess
import sys
import threading

from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.main import main

ROOT = pathlib.Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
SAMPLE = ROOT / "nli4ct_jax" / "sources" / "sample"
COMMAND = [sys.executable, "-m", "nli4ct_jax.main"]


def call(*arguments):
    """The exit status, standard output and standard error of a command, run in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return status, out.getvalue(), err.getvalue()


def run(*arguments):
    status, out, err = call(*arguments)
    assert status == 0, err
    return out


def refusal(*arguments):
    """The one message of a command that fails."""
    status, out, err = call(*arguments)
    assert (status, out, err.count("Error: ")) == (1, "", 1), err
    return err.partition("Error: ")[2]


def start(*arguments, devices=2, prefix=()):
    """A command in a process of its own."""
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    command = [*prefix, *COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        out, err = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out


def metrics(folder, name="loss"):
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [row[name] for row in rows if name in row]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def predicted(folder, *flags):
    """A run's predictions for the sample's dev claims, as text."""
    return run("predict", f"--run={folder}", f"--claims={SAMPLE / 'dev.json'}", "--trials=sample", *flags)


def probabilities(text):
    """Every probability in a predictions file, in order."""
    records = json.loads(text).values()
    values = [value for record in records for key, value in record.items() if key.endswith("probability")]
    return [p for value in values for p in (value if isinstance(value, list) else [value])]


@contextlib.contextmanager
def editing(path):
    content = json.loads(path.read_text())
    yield content
    path.write_text(json.dumps(content))


@contextlib.contextmanager
def serving(answer):
    """A server on loopback, with the paths asked of it. `answer` gives a path's status and body, and maybe headers."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            status, body, *headers = answer(self.path)
            self.send_response(status)
            for header in (("Content-Length", str(len(body))), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def make_claim(statement, *trials, label=None, evidence=None, section="Eligibility", name="claim"):
    read = tuple(Trial.of_texts(f"T{number}", section, lines) for number, lines in enumerate(trials))
    return Claim(name, statement, read, section, label, evidence)
