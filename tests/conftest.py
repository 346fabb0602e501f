import functools
import os
import shutil
import tempfile

import hypothesis
import pytest
from support import SAMPLE, SHARED_DATA, run
lazy import tiny

from nli4ct_jax.engine import runtime


def pytest_configure(config):
    # Before JAX starts. The tests and their subprocesses share compiled programs, and leave the user's cache alone.
    cache = tempfile.mkdtemp(prefix="nli4ct-tests-")
    config.add_cleanup(functools.partial(shutil.rmtree, cache, ignore_errors=True))
    os.environ["NLI4CT_CACHE"] = cache
    os.environ["HF_DATASETS_CACHE"] = os.path.join(cache, "datasets")
    os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
    # Tiny models spend their time being compiled, not run.
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_backend_optimization_level=0"
    runtime.configure()
    hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
    hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a family's tiny checkpoint."""

    @functools.cache
    def folder(name="deberta"):
        return tiny.checkpoint(tmp_path_factory.mktemp(name), name)

    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, checkpoint):
    """The folder of a short run on the sample, with the given flags. Tests must not change it."""

    @functools.cache
    def folder(*flags):
        out = tmp_path_factory.mktemp("run")
        run("train", f"--model={checkpoint()}", f"--out={out}", "--max_steps=6", "--eval_every=3", *flags)
        return out

    return folder


@pytest.fixture
def sample(tmp_path):
    """A copy of the bundled sample, to change at will."""
    return shutil.copytree(SAMPLE, tmp_path / "sample")


@pytest.fixture(scope="session")
def official():
    if not SHARED_DATA.is_dir():
        pytest.skip("the official NLI4CT files are not in ../shared/data")
    return SHARED_DATA
