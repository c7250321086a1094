import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import numpy as np
import pytest

from clickrank.evaluation.figures import figures
from clickrank.logs import Outcome, log_of_frame
from clickrank.report.boundary import boundary
from clickrank.report.verdict import verdict
from clickrank.store import open_store

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
FORMULA = r"$\frac{广告}$ <b>"
PROBE = """<iframe src="report.html" width="1000" onload="
    const page = this.contentDocument, root = page.documentElement;
    document.body.textContent = encodeURIComponent(JSON.stringify({
        text: page.body.innerText,
        tags: [...page.querySelectorAll('*')].map(element => element.localName),
        pictures: [...page.images].map(image => [image.src.slice(0, 5), image.naturalWidth]),
        overflows: root.scrollWidth > root.clientWidth,
    }))"></iframe>"""


@pytest.fixture
def report(cli, tmp_path):
    def run(*arguments):
        ended = cli("report", *arguments, "-o", tmp_path / "report.html")
        assert ended.code == 0, ended.err
        return (tmp_path / "report.html").read_text()

    return run


def seen_in_chromium(folder):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    (folder / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [browser, *flags, *offline, f"--user-data-dir={folder}/profile", "probe.html"]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=90)
    return json.loads(unquote(re.search("<body>(.*)</body>", ended.stdout, re.DOTALL)[1]))


def test_chromium_draws_every_picture_and_shows_values_as_text(report, train, plane, tmp_path):
    rows = plane.rename(columns={"rate": FORMULA}).replace({"site": {"shop": MARKUP}})
    report(tmp_path / "log.csv", *train(rows, "--plain"))
    seen = seen_in_chromium(tmp_path)
    assert MARKUP in seen["text"]
    assert FORMULA in seen["text"]
    assert not {"script", "link", "b"} & set(seen["tags"])
    assert len(seen["pictures"]) == 6
    assert all(source == "data:" and width for source, width in seen["pictures"])
    assert not seen["overflows"]


def test_a_searched_model_needs_no_file(report, trained_store):
    page = report("--store", trained_store)
    for part in (
        "held out in training",
        "Calibration",
        "ROC",
        "Learning curve",
        "interest",
        "Crosses",
    ):
        assert part in page
    assert "decision boundary" not in page
    assert "http" not in page.replace("http-equiv", "")


def test_learnt_rows_are_called_out_and_crosses_listed(report, train, plane, tmp_path):
    page = report(tmp_path / "log.csv", *train(plane, "--no-search", "--cross", "site:rate"))
    assert "has learnt from these rows" in page
    assert "<h3>site:rate</h3>" in page


def test_the_boundary_is_where_the_coefficients_cancel(train, plane):
    rows = plane.drop(columns="site")
    model = open_store(train(rows, "--plain")[1]).load()
    found = boundary(log_of_frame(rows), model, Outcome("click"))
    log_odds = model.intercept + np.tensordot(model.slopes, found.grid, 1)
    assert (found.names, found.level) == (["income", "rate"], 0.5)
    assert np.array_equal(found.probabilities > 0.5, log_odds > 0)


def test_an_input_is_never_written_over(cli, train, plane, tmp_path):
    store, log = train(plane, "--plain"), tmp_path / "log.csv"
    assert cli("report", log, "-o", log, *store).code == 2
    assert log.read_text().startswith("income")


@pytest.mark.parametrize(
    ("predict", "tone", "words"),
    [
        (lambda truth: truth, "good", "within chance"),
        (lambda truth: truth * 1.3, "good", "overvalue"),
        (lambda truth: np.full(len(truth), truth.mean()), "unsure", "the same as"),
        (lambda truth: truth[::-1], "bad", "higher"),
    ],
)
def test_the_verdict_follows_the_figures(predict, tone, words):
    truth = np.linspace(0.01, 0.4, 5000)
    clicks = (np.random.default_rng(0).random(5000) < truth) * 1.0
    found = verdict(figures(predict(truth), clicks, np.ones(5000)))
    assert found.tone == tone
    assert words in " ".join(found.sentences)


def test_no_verdict_without_both_outcomes():
    assert verdict(None).tone == "unsure"
    assert verdict(figures(np.full(9, 0.1), np.zeros(9), np.ones(9))).tone == "unsure"
