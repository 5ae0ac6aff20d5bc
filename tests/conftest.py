import json
import os
import shutil
import tempfile
from types import SimpleNamespace

import pytest
from hypothesis import settings

# Set before the libraries are imported, so that tests leave the user's caches alone.
CACHE = tempfile.mkdtemp(prefix="fsre-tests-")
for name in ("HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_METRICS_CACHE", "MPLCONFIGDIR"):
    os.environ[name] = os.path.join(CACHE, name)
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import helpers  # noqa: E402

import modeling_fsre  # noqa: E402
from modeling_fsre.cli.main import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(CACHE, ignore_errors=True)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return helpers.tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    return helpers.made_up_fewrel(tmp_path_factory.mktemp("fewrel"))


@pytest.fixture(scope="session")
def tiny(encoder, data_dir):
    """The options of a training run that takes a moment."""
    return ["--encoder", encoder, "--data-dir", data_dir, "--n-way", 4, "--held-out", 0, "--precision", "float32"]


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("trained") / "model"
    options = [*tiny, "--held-out", 3, "--max-steps", 150, "--learning-rate", 3e-3, "--output-dir", folder]
    options += ["--no-dropout", "--config", "scale=24"]  # A tiny random encoder learns too slowly otherwise.
    assert main(["train", "--recipe", "kepn-small", *map(str, options)]) == 0
    return folder


@pytest.fixture(scope="session")
def extractor(encoder):
    return helpers.new_extractor(encoder)


@pytest.fixture(scope="session")
def starter():
    return modeling_fsre.load()


@pytest.fixture
def fsre(capsys):
    """Runs the command in this process."""

    def call(*arguments, status=0):
        capsys.readouterr()
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err, lines=lambda: [json.loads(line) for line in out.splitlines()])

    return call


@pytest.fixture
def support_file(tmp_path):
    return helpers.write_lines(tmp_path / "support.json", [{"relations": helpers.S}])
