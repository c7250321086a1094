import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from clickrank.simulation.traffic import REQUEST_ID

NAMES = ("log_loss", "normalized_entropy", "auc", "calibration")


@pytest.fixture(scope="module")
def folder(cli, sim_log, tmp_path_factory):
    """A store whose live version is the better of two, a fresh log, and its predictions."""
    folder = tmp_path_factory.mktemp("evaluate")
    store = ("--store", folder / "store")
    assert cli("train", sim_log, "--no-search", "--cross", "interest:topic", *store).code == 0
    assert (
        cli("train", sim_log, "--no-search", "--categorical", "age", "--l2", 0.01, *store).code == 0
    )
    assert cli("simulate", folder / "new.csv", "--rows", 8000, "--seed", 2).code == 0
    assert cli("predict", folder / "new.csv", "-o", folder / "scored.csv", *store).code == 0
    return folder


@pytest.fixture(scope="module")
def scored(folder):
    return pd.read_csv(folder / "scored.csv")


@pytest.fixture
def evaluate(cli, folder, tmp_path):
    def run(*options, rows=None):
        file = folder / "new.csv" if rows is None else tmp_path / "rows.parquet"
        if rows is not None:
            rows.to_parquet(file)
        return cli("evaluate", file, "--store", folder / "store", *options)

    return run


def test_figures_are_those_of_the_predictions(evaluate, scored):
    found = evaluate("--json").json
    assert (found["rows"], found["learnt"]) == (8000, False)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(scored.click, scored.probability))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(scored.click, scored.probability))
    assert found["calibration"] == pytest.approx(scored.probability.sum() / scored.click.sum())


def test_weights_impressions_and_a_negative_rate_describe_the_same_log(evaluate, scored):
    rows = scored.assign(shown=np.where(scored.click, 1, 4)).rename(columns={"click": "won"})
    ways = [("--weight", "shown"), ("--impressions", "shown"), ("--negative-rate", 0.25)]
    found = [evaluate("--json", "--label", "won", *way, rows=rows).json for way in ways]
    assert found[0]["impressions"] == rows.shown.sum()
    for name in NAMES:
        assert [each[name] for each in found] == pytest.approx([found[0][name]] * 3)


def test_groups_may_be_scattered_over_the_log(evaluate, scored):
    together = evaluate("--json", "--group", REQUEST_ID).json
    shuffled = scored.sample(frac=1, random_state=0)
    scattered = evaluate("--json", "--group", REQUEST_ID, rows=shuffled).json
    assert together["groups"] == scattered["groups"] == 2000
    assert 0.6 < together["group_auc"] == pytest.approx(scattered["group_auc"])


def test_slices_of_every_kind_add_up(evaluate, scored):
    rows = scored.assign(tags=[["a", "b"], ["a"]] * 4000, gaps=[1.5, None] * 4000)
    columns = "Device,user_id,price,position,time,tags,gaps"
    slices = evaluate("--json", "--by", columns, rows=rows).json["slices"]
    counts = {name: {part["value"]: part["rows"] for part in slices[name]} for name in slices}
    assert counts.pop("tags") == {"a": 8000, "b": 4000}
    assert all(sum(column.values()) == 8000 for column in counts.values())
    assert counts["gaps"] == {"1.5": 4000, "(missing)": 4000}
    assert list(counts["position"]) == ["1", "2", "3", "4"]
    assert [len(counts[name]) for name in ("price", "time", "user_id")] == [10, 7, 101]
    phones, phone = scored[scored.device == "phone"], slices["device"][0]
    assert phone["calibration"] == pytest.approx(phones.probability.sum() / phones.click.sum())


def test_two_versions_side_by_side(cli, folder, evaluate):
    live, other = (
        each["version"] for each in cli("versions", "--store", folder / "store", "--json").json
    )
    found = evaluate("--json", "--against", other).json
    gap = found["log_loss"] - found["against"]["log_loss"]
    assert found["log_loss_difference"] == pytest.approx(gap)
    assert f"{live} is better" in evaluate("--version", other, "--against", "live").out
    assert "neither" in evaluate("--against", live).out


def test_learnt_rows_are_recognised_in_another_format(evaluate, sim_log):
    rows = pd.read_csv(sim_log)[5000:]
    assert evaluate("--json", rows=rows).json["learnt"]
    assert "has learnt from these rows" in evaluate(rows=rows).out
    assert "has learnt" not in evaluate().out


def test_one_class_has_no_auc_and_values_stay_text(evaluate, scored):
    rows = scored[:50].assign(click=0, site="a\x1b[2Jnews")
    printed = evaluate("--by", "site", "--group", REQUEST_ID, rows=rows).out
    assert "n/a" in printed
    assert r"\x1b[2Jnews" in printed


@pytest.mark.parametrize(
    "options",
    [("--by", "nope"), ("--group", "nope"), ("--against", "nope"), ("--negative-rate", 0)],
)
def test_a_mistake_is_one_line(evaluate, options):
    ended = evaluate(*options)
    assert (ended.code, ended.out, len(ended.err.splitlines())) == (2, "", 1)


def test_a_log_without_rows_or_a_field_is_refused(evaluate, scored):
    assert evaluate("--by", "site,age", rows=scored[:0]).code == 2
    assert "site" in evaluate(rows=scored.drop(columns="site")).err
