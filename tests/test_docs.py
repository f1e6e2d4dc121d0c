"""The examples in the README and the manual."""

import doctest
import re
import shlex
import shutil

import pandas as pd
import pytest
import scipy.io
from support import FIXTURES, ROOT, decaying

import pcakit

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- needs a GPU -->\n)?```(python|pycon|console)\n(.*?)```", re.DOTALL)


@pytest.fixture
def _readers_files(tmp_path):
    """The files that the examples suppose a reader to have."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(FIXTURES / "hald_missing.csv", tmp_path / "gaps.csv")
    for seed, name in enumerate(("traces.mat", "more_traces.mat")):
        scipy.io.savemat(tmp_path / name, {"traces": decaying(40, 300, seed)})
    pd.DataFrame(decaying(60, 41), columns=["octane", *range(900, 980, 2)]).to_csv(
        tmp_path / "spectra.csv", index=False
    )


@pytest.mark.usefixtures("_readers_files")
@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_examples(on_gpu, run):
    if on_gpu and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    for page in PAGES:
        names = {}
        for needs_gpu, language, code in BLOCK.findall(page.read_text("utf-8")):
            if bool(needs_gpu) != on_gpu:
                continue
            if language == "python":
                exec(code, names)
            elif language == "pycon":
                example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
                doctest.DebugRunner().run(example, clear_globs=False)
                names = example.globs
            else:
                for command, _, shown in (part.partition("\n") for part in code.split("$ pcakit ")[1:]):
                    assert shown in run(*shlex.split(command)), page.name


def test_the_package_s_own_example():
    assert doctest.testmod(pcakit) == (0, 2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8"))):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            assert anchor.replace("-", " ") in re.findall(r"^#+ (.+)", target.read_text("utf-8").lower(), re.MULTILINE)
