import json
from pathlib import Path

import hypothesis
import matplotlib
import numpy as np
import pytest

from pcakit.cli import main

matplotlib.use("Agg")
hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("quick")
pytest.register_assert_rewrite("support")


def pytest_make_parametrize_id(val, argname):
    # Workers must agree on the names of the tests, and a file's bytes may hold the time at which it was made.
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    """Reference material that may not be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "expected").is_dir():
        pytest.skip("the reference files are not in ../shared")
    return folder


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command, run in this process and in an empty folder. It returns what was printed, or the JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return json.loads(out) if "--json" in arguments and not status else out + err

    return run
