import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from clickrank.columns import Kind
from clickrank.errors import LogError
from clickrank.evaluation.evaluate import EvaluateOptions, evaluate
from clickrank.logs import Outcome, ReadOptions, open_log
from clickrank.training.options import Declared, Options
from clickrank.training.plan import make_plan
from clickrank.training.progress import Progress
from clickrank.training.train import train

RANDOM = np.random.default_rng(0)
ROWS = 200
SHOWN = RANDOM.lognormal(5, 1.2, ROWS).astype(int) + 1
CLICKS = RANDOM.binomial(SHOWN, 0.04)
ADS = {"Ad": [f"ad {row % 10}" for row in range(ROWS)]}
REPORT = ADS | {"Impr.": SHOWN, "Clicks": CLICKS}


@pytest.fixture
def log_of(tmp_path):
    def opened(columns, **options):
        csv.write_csv(pa.table(columns), tmp_path / "report.csv")
        return open_log([tmp_path / "report.csv"], ReadOptions(**options))

    return opened


def planned(log, **declared):
    return make_plan(log, Options(Declared(**declared), search=False), Progress())


def read(log):
    return log.sample(planned(log).schema, 10 * ROWS)


@pytest.mark.parametrize(
    ("shown", "clicks"),
    [
        ("Impressionen", "Klicks"),
        ("展示次数", "点击次数"),
        ("views", "clicks"),
        ("Imps", "Link clicks"),
    ],
)
def test_a_report_needs_no_options(log_of, shown, clicks):
    log = log_of(ADS | {"Label": ADS["Ad"], shown: SHOWN, clicks: CLICKS})
    assert planned(log).outcome == Outcome(clicks, shown)


def test_counts_of_at_most_one_click_are_counts(log_of):
    assert planned(log_of(REPORT | {"Clicks": CLICKS.clip(0, 1)})).outcome.impressions == "Impr."


def test_an_event_may_have_views_as_a_feature(log_of):
    log = log_of(ADS | {"views": SHOWN, "clk": RANDOM.integers(0, 2, ROWS)})
    assert planned(log).outcome == Outcome("clk")


def test_evaluating_and_resuming_read_a_report_alike(log_of):
    log = log_of(REPORT)
    model = train(log, Options(search=False)).model
    assert evaluate(log, model, EvaluateOptions())["clicks"] == CLICKS.sum()
    resumed = make_plan(log, Options(recipe=model.recipe, resume=True), Progress())
    assert resumed.outcome == Outcome("Clicks", "Impr.")


def test_results_are_left_out_by_name_and_by_figures(log_of):
    cost = (CLICKS * RANDOM.uniform(0.4, 0.6, ROWS)).round(2)
    results = {
        "Avg. CPC": RANDOM.random(ROWS),
        "Kosten": [f"{amount} zł" for amount in cost],
        "kulu": cost,
        "hind": (cost / CLICKS.clip(1)).round(2),
        "ulatus": (SHOWN * RANDOM.uniform(0.6, 1, ROWS)).round(),
        "ostud": RANDOM.binomial(CLICKS, 0.1),
    }
    settings = {"Max. CPC": RANDOM.random(ROWS), "Sales region": RANDOM.choice(["N", "S"], ROWS)}
    log = log_of(REPORT | results | settings)
    assert set(planned(log).recipe.ignored) == set(results)
    assert planned(log, numeric=("kulu",)).recipe.field("kulu")


def test_blank_clicks_are_none_and_a_stray_surplus_is_capped(log_of):
    clicks = [int(SHOWN[0]) + 5, *(int(count) or None for count in CLICKS[1:])]
    batch = read(log_of(REPORT | {"Clicks": clicks}))
    assert batch.clicks.tolist() == [SHOWN[0], *CLICKS[1:]]
    assert list(batch.skipped.values()) == [1]


def test_bounds_are_numbers_and_formulas_are_ids(log_of):
    shares = ["< 10%", "> 90%", "38.5%", "61.25%"] * (ROWS // 4)
    batch = read(log_of(REPORT | {"Ad ID": ['="007"', '="8"'] * (ROWS // 2), "Share": shares}))
    assert batch.columns["Share"][:3].tolist() == [0.1, 0.9, 0.385]
    assert batch.columns["Ad ID"][:2].to_pylist() == ["007", "8"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (REPORT | {"Impr.": CLICKS, "Clicks": SHOWN}, "more clicks than impressions"),
        (REPORT | {"Clicks": CLICKS / SHOWN}, "is a rate"),
        (ADS | {"Seen": SHOWN, "Clicks": CLICKS}, "with --impressions"),
        (REPORT | {"Ad ID": ["1.20210E+17", "1.20211E+17"] * (ROWS // 2)}, "--ignore 'Ad ID'"),
        ({"Impr.": SHOWN, "Clicks": CLICKS, "Cost": CLICKS / 2}, "no column is left"),
    ],
)
def test_skipping_rows_is_no_cure_for_a_wrong_column(log_of, columns, message):
    with pytest.raises(LogError, match=message) as refusal:
        planned(log_of(columns, skip_bad_rows=True))
    assert "--skip-bad-rows" not in str(refusal.value)


def test_a_bad_label_is_skipped_on_request(log_of):
    log = log_of(ADS | {"click": [2, None, *RANDOM.integers(0, 2, ROWS - 2)]}, skip_bad_rows=True)
    assert len(read(log)) == ROWS - 2
    assert planned(log).recipe.field("Ad").kind is Kind.CATEGORY
