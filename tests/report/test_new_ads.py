import numpy as np
import pytest

from clickrank.features.labels import UNSEEN_LABEL
from clickrank.model.ledger import read_ledger
from clickrank.report.terms import learnt_terms
from clickrank.store import open_store

AGE = "hours(published,time)"


@pytest.fixture(scope="module")
def store(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new_ads")
    cli("simulate", folder / "log.csv", "--rows", 40_000, "--ad-lifetime", 2)
    assert cli("train", folder / "log.csv", "--store", folder / "store").code == 0
    return str(folder / "store")


@pytest.fixture(scope="module")
def page(cli, store, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    assert cli("report", "-o", path, "--store", store).code == 0
    return path.read_text()


def test_unseen_values_are_shown_with_the_weight_that_is_served(cli, store, page):
    model = open_store(store).load()
    served = model.unseen[[term.factors for term in model.recipe.terms].index(("ad_id",))]
    options = "--term", "ad_id", "--store", store
    listed = cli("weights", "--json", *options).json["weights"]
    assert [row["weight"] for row in listed if row["value"] == UNSEEN_LABEL] == [
        pytest.approx(served)
    ]
    table = cli("weights", "--top", 2, *options).out.splitlines()
    (line,) = (line for line in table if UNSEEN_LABEL in line)
    assert float(line.split()[1]) == pytest.approx(served, abs=1e-6)
    panel = page.partition("<h3>ad_id</h3>")[2].partition("</section>")[0]
    assert f"&times;{np.exp(served):.2f}" in panel.partition(UNSEEN_LABEL)[2]


def test_a_derived_number_is_shown_like_any_number(cli, store, page):
    opened = open_store(store)
    model = opened.load()
    terms = learnt_terms(model, read_ledger(opened.folder(model.version)))
    (curve,) = (term.curve for term in terms if term.name == AGE)
    assert curve.numbers[0] < 6 < 30 < curve.numbers[-1]
    assert curve.effects[0] > curve.effects[-1] + 0.5
    assert f"Chart: {AGE}" in page
    assert cli("weights", "--term", AGE, "--json", "--store", store).json["weights"]
