"""The figures, and the report in a real browser."""

import io
import itertools
import os
import shutil
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.text import Text
from numpy.testing import assert_allclose
from support import FIXTURES, IRIS, decaying

import pcakit
from pcakit import plot
from pcakit.plot.style import literal

ARRESTS = FIXTURES / "usarrests.csv"
MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_scores_by_group():
    model, ax = pcakit.fit(IRIS, scale=True), plt.subplots()[1]
    assert plot.scores(model, IRIS, (2, 3), ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.patches)) == ("PC2 (22.9%)", "PC3 (3.7%)", 3)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["setosa", "versicolor", "virginica"]
    assert_allclose(np.vstack([points.get_offsets() for points in ax.collections]), model.transform(IRIS)[:, 1:3])


def test_scree_shows_the_shares_and_the_choice():
    ax = plot.scree(pcakit.fit(IRIS, 2, scale=True))
    assert_allclose([bar.get_height() for bar in ax.patches], [72.96, 22.85, 3.67, 0.52], atol=0.01)
    assert ax.get_legend().get_texts()[-1].get_text() == "2 kept: 95.8%"


def test_labels_do_not_overlap():
    model, wide = pcakit.fit(ARRESTS, 2, scale=True), decaying(40, 6000)
    drawn = [
        plot.scores(model, ARRESTS),
        plot.biplot(pcakit.fit(wide), wide),
        plot.correlation_circle(pcakit.fit(wide)),
    ]
    for ax, (least, most) in zip(
        [*drawn, plot.outliers(model, ARRESTS)], [(35, 50), (5, 12), (5, 20), (2, 10)], strict=True
    ):
        ax.figure.draw_without_rendering()
        boxes = [Text.get_window_extent(text) for text in ax.texts]
        assert least <= len(boxes) <= most
        assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))


def test_loadings_are_bars_for_variables_and_curves_for_spectra():
    assert len(plot.loadings(pcakit.fit(IRIS), 1).patches) == 4
    spectra = pd.DataFrame(decaying(20, 100), columns=[f"{900 + 2 * i} nm" for i in range(100)])
    assert plot.loadings(pcakit.fit(spectra)).lines[-1].get_xdata()[[0, -1]].tolist() == [900, 1098]


def test_images_in_either_order():
    model = pcakit.fit(decaying(20, 12), 3)
    assert_allclose(plot.images(model, (3, 4), order="F").images[1].get_array(), model.components[1].reshape(4, 3).T)
    with pytest.raises(pcakit.OptionError, match="height and width"):
        plot.images(model)


def test_many_rows_become_a_density(rng):
    data = rng.standard_normal((50_000, 3))
    for color in (None, data[:, 0], data[:, 0] > 0):
        kinds = {type(part) for part in plot.scores(pcakit.fit(data), data, color=color).collections}
        assert QuadMesh in kinds
        assert PathCollection not in kinds


def test_labels_are_drawn_as_written():
    if len(literal(["温度"])["fontfamily"]) == 1:
        pytest.skip("no Chinese font is installed")
    frame = pd.DataFrame(decaying(30, 3), columns=["温度", r"$\nonsense$", "x^"]).assign(组=["_甲", "$乙_$"] * 15)
    model = pcakit.fit(frame)
    with warnings.catch_warnings(action="error"):  # a missing glyph is a warning
        for ax in (plot.loadings(model), plot.correlation_circle(model), plot.biplot(model, frame)):
            ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$乙_$", "_甲"]


def test_from_the_command_line(run, tmp_path):
    files = {
        "scree": "a.png",
        "scores": "b.svg",
        "biplot": "c.pdf",
        "circle": "d.png",
        "loadings": "e.png",
        "images": "f.png",
    }
    run(IRIS, "-k", "2", "--plot", "outliers", "g.png", *(part for pair in files.items() for part in ("--plot", *pair)))
    assert [(tmp_path / name).read_bytes()[:4] for name in ("a.png", "b.svg", "c.pdf")] == [
        b"\x89PNG",
        b"<?xm",
        b"%PDF",
    ]
    assert len(list(tmp_path.iterdir())) == 7


@pytest.mark.parametrize(
    "options",
    [{"n_components": 0}, {"n_components": 1}, {"missing": "drop"}, {"weights": range(13), "missing": "mean"}],
)
def test_a_report_on_odd_models(options, tmp_path):
    path = FIXTURES / ("hald_missing.csv" if "missing" in options else "hald.csv")
    pcakit.report(pcakit.fit(path, **options), path, tmp_path / "r.html")
    assert "13 rows" in (tmp_path / "r.html").read_text("utf-8")


def test_a_report_on_a_million_rows_is_small_and_says_that_it_samples(tmp_path, rng):
    data = rng.standard_normal((1_000_000, 12), np.float32)
    pcakit.report(pcakit.fit(data, 10), data, tmp_path / "r.html", color=data[:, 0])
    assert (tmp_path / "r.html").stat().st_size < 12e6
    assert "sample of 10,000 of the 1,000,000 rows" in (tmp_path / "r.html").read_text("utf-8")


@pytest.fixture
def page():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        assert not os.environ.get("CI"), "CI must have a browser"
        pytest.skip("Chromium is not on PATH, and CHROMIUM does not name it")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()


def test_the_report_in_a_browser(page, tmp_path):
    frame = pd.read_csv(IRIS).rename(columns={"Sepal.Length": MARKUP}).replace("setosa", MARKUP[:12])
    frame.index = [f"{MARKUP}{row}" for row in range(150)]
    path, faults, requests = tmp_path / "报告.html", [], []
    pcakit.report(pcakit.fit(frame, 3, scale=True), frame, path, title=MARKUP)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    assert page.inner_text("h1") == MARKUP
    assert MARKUP in page.inner_text("table.leading")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.src.startsWith('data:'))")
    assert page.locator(".legendtext").all_text_contents()[0] == MARKUP[:12]
    page.select_option("#y", "2")
    assert page.locator(".ytitle").text_content() == "PC3 (3.7%)"
    page.select_option("#colour", label="none")
    assert (page.locator(".legendtext").count(), page.locator(".points .point").count()) == (0, 150)

    page.locator("#plot").scroll_into_view_if_needed()
    point = page.locator(".points .point").nth(118).bounding_box()
    x, y = point["x"] + point["width"] / 2, point["y"] + point["height"] / 2
    page.mouse.move(x, y)
    assert page.locator(".hovertext").text_content() == f"{MARKUP}118"
    span = "(([low, high]) => high - low)(document.getElementById('plot').layout.xaxis.range)"
    whole = page.evaluate(span)
    page.mouse.down()
    page.mouse.move(x - 200, y + 60, steps=5)
    page.mouse.up()
    assert page.evaluate(span) < whole / 2
    page.click("#reset")
    assert page.evaluate(span) == pytest.approx(whole)

    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 360")
    assert not faults
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
