import shutil

import pytest

from tsgen_lightning.report.score import score

NAMES = {"temperature": "<b>x</b>", "humidity": "$\\m/s$ [/red] 湿度", "rain": "=1+1"}


@pytest.fixture(scope="module")
def folder(climate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    real, synthetic = (
        climate(seed, 400).rename(columns=NAMES).replace({"hill": "<img src=x>"}) for seed in (0, 1)
    )
    synthetic["<b>x</b>"] += 20
    score(real, synthetic, "time", "site", 12, folder, windows=150, judge_steps=1)
    return folder


def test_file_names_do_not_depend_on_the_data(folder):
    names = {path.name for path in folder.iterdir()}
    assert names == {"metrics.json", "report.html", "pca.png", "tsne.png"}
    assert (folder / "tsne.png").read_bytes().startswith(b"\x89PNG")


def test_names_are_escaped(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_verdict_first_and_every_figure_from_the_one_file(folder):
    playwright = pytest.importorskip("playwright.sync_api")
    address, requested = (folder / "report.html").as_uri(), []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        assert "Weakest columns: <b>x</b>" in page.locator("section").first.inner_text()
        assert all(name in page.inner_text("#columns") for name in NAMES.values())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 10
        assert min(widths) > 200
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert [url for url in requested if not url.startswith("data:")] == [address]
