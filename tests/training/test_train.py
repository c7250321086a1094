import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from clickrank.model.ledger import read_ledger
from clickrank.solvers import solve
from tests.training.made_up import made_up

EXACT, STREAMED = ["--no-search"], ["--no-search", "--solver", "ftrl"]
TEST = made_up(5000, seed=9)


def ledger(bench, trained):
    return pl.from_arrow(read_ledger(bench.store().folder(trained["version"])))


def test_the_published_model_is_scikit_learns_fit_of_all_rows(bench):
    log = made_up().drop("price")
    trained = bench.train(log, *EXACT, "--l2", 2)
    design = OneHotEncoder().fit_transform(log.drop("click").to_numpy())
    theirs = LogisticRegression(C=1 / 2, tol=1e-10, max_iter=999).fit(design, log["click"])
    assert bench.predict(log, trained) == pytest.approx(
        theirs.predict_proba(design)[:, 1], abs=1e-4
    )
    assert trained["figures"]["rows"] == pytest.approx(600, rel=0.15)


@pytest.mark.parametrize("options", [[], EXACT, STREAMED])
def test_the_same_rows_give_the_same_model_from_any_format(bench, options):
    log = made_up(1500)
    files = (bench.write(log), bench.write(log, "parquet"))
    first, second = (bench.predict(TEST, bench.train(file, *options)) for file in files)
    assert np.array_equal(first, second)


def test_a_recipe_passed_back_gives_the_same_model(bench):
    log = made_up(day=0)
    first = bench.train(log, "--cross", "site:ad_id")
    second = bench.train(log, "--recipe", first["recipe"])
    assert "site:ad_id" in second["terms"]
    assert np.array_equal(bench.predict(log, first), bench.predict(log, second))


def test_held_out_rows_are_the_latest_whatever_the_order(bench):
    early, late = made_up(2400, day=0), made_up(600, day=1).with_columns(pl.col("click") * 0)
    log = pl.concat([early, late]).sample(fraction=1, shuffle=True, seed=0)
    assert bench.train(log, *EXACT)["figures"]["clicks"] == 0


def test_aggregated_rows_fit_as_their_expansion(bench):
    log = made_up(6000).with_columns(pl.col("price").round(1))
    totals = log.group_by("ad_id", "site", "price", maintain_order=True).agg(
        pl.sum("click"), n=pl.len()
    )
    expanded = bench.predict(TEST, bench.train(log, *EXACT))
    aggregated = bench.predict(TEST, bench.train(totals, *EXACT, "--impressions", "n"))
    assert aggregated == pytest.approx(expanded, abs=1e-4)


@pytest.mark.parametrize("solver", [EXACT, STREAMED])
@pytest.mark.parametrize("option", [["--negative-rate", 0.25], ["--weight", "w"]])
def test_a_thinned_log_gives_the_probabilities_of_the_full_one(bench, solver, option):
    log = made_up(40_000)
    thinned = log.filter((pl.col("click") == 1) | (pl.int_range(40_000) % 4 == 0))
    if "--weight" in option:
        thinned = thinned.with_columns(w=4 - 3 * pl.col("click"))
    predicted = bench.predict(log, bench.train(thinned, *solver, *option))
    assert predicted.mean() == pytest.approx(log["click"].mean(), rel=0.05)


def test_a_missing_position_is_the_top_slot(bench):
    log = made_up().with_columns(position=pl.int_range(3000) % 3 + 1)
    log = log.with_columns(click=pl.col("click") * (pl.col("position") < 3))
    trained = bench.train(log, *EXACT)
    absent = bench.predict(TEST, trained)
    assert np.array_equal(absent, bench.predict(TEST.with_columns(position=1), trained))
    assert (absent > bench.predict(TEST.with_columns(position=3), trained)).all()


@pytest.mark.parametrize("options", [EXACT, STREAMED])
def test_l1_gives_zeros_and_a_smaller_version(bench, options):
    log = made_up().with_columns(user=pl.format("u{}", pl.int_range(3000) * 7 % 1500))
    dense, sparse = (bench.train(log, *options, "--l1", l1) for l1 in (0, 3))
    folders = [bench.store().folder(trained["version"]) for trained in (dense, sparse)]
    large, small = (sum(file.stat().st_size for file in folder.iterdir()) for folder in folders)
    assert small < 0.8 * large
    assert bench.log_loss(TEST.with_columns(user=pl.lit("new")), sparse) < 0.5


@pytest.mark.parametrize("memory", [[], ["--memory", 1e-4]])
@pytest.mark.parametrize("column", ["click", "ad_id"])
def test_a_sorted_log_streams_as_well_as_a_mixed_one(bench, column, memory):
    log = made_up(20_000)
    mixed, ordered = (bench.train(each, *STREAMED, *memory) for each in (log, log.sort(column)))
    assert bench.log_loss(TEST, ordered) == pytest.approx(bench.log_loss(TEST, mixed), rel=0.005)


def test_auto_streams_what_does_not_fit_and_a_batch_solver_reads_it_from_disk(bench):
    log, tight = made_up(), ["--memory", 1e-4]
    roomy = bench.train(log, *EXACT)
    assert not roomy["streamed"]
    assert bench.train(log, *EXACT, *tight)["streamed"]
    on_disk = bench.train(log, *EXACT, *tight, "--solver", "lbfgs")
    assert bench.predict(TEST, on_disk) == pytest.approx(bench.predict(TEST, roomy), abs=1e-4)


@pytest.mark.parametrize("options", [EXACT, STREAMED])
def test_max_features_keeps_rare_values_out(bench, options):
    log = made_up(20_000).with_columns(user=pl.format("u{}", pl.int_range(20_000) // 2 * 7 % 9973))
    trained = bench.train(
        log.sample(fraction=1, shuffle=True, seed=0), *options, "--max-features", 100
    )
    values = ledger(bench, trained).filter(pl.col("key") != 0)["value"]
    assert len(values) <= 100
    assert {"a0", "a11", "news"} <= set(values)
    without_users = bench.log_loss(TEST, bench.train(log.drop("user"), *options))
    assert bench.log_loss(TEST.with_columns(user=pl.lit("new")), trained) < 1.003 * without_users


def test_every_weight_has_its_readable_value_and_its_count(bench):
    log = pl.DataFrame(
        {
            "tags": [["Cars", "food"], ["food "], [], ["golf", "cars", "golf"]] * 10,
            "shop": [" 12.0", "12", None, "Köln"] * 10,
            "click": [0, 1, 1, 0, 1] * 8,
        }
    )
    trained = bench.train(bench.write(log, "parquet"), *EXACT, "--cross", "shop:tags")
    rows = ledger(bench, trained).filter(pl.col("key") != 0).select("term", "value", "count")
    cross = " \N{MULTIPLICATION SIGN} ".join
    assert {(term, value.lower(), count) for term, value, count in rows.rows()} == {
        *[(0, "cars", 20), (0, "food", 20), (0, "golf", 10), (0, "(missing)", 10)],
        *[(1, "cars|food", 10), (1, "food", 10), (1, "golf|cars|golf", 10), (1, "(missing)", 10)],
        *[(2, "12", 20), (2, "köln", 10), (2, "(missing)", 10)],
        *[(3, cross(["12", "cars"]), 10), (3, cross(["12", "food"]), 20)],
        *[(3, cross(["köln", "cars"]), 10), (3, cross(["köln", "golf"]), 10)],
        (3, cross(["(missing)"] * 2), 10),
    }


def test_a_later_version_waits_for_promotion(bench):
    first = bench.train(made_up(), *EXACT)
    ended = bench.run(made_up(seed=1), *EXACT)
    assert first["live"]
    assert bench.store().live() == first["version"]
    assert first["version"] in ended.out
    assert "clickrank promote" in ended.out.splitlines()[-1]


def test_avazu_needs_no_options(bench, cli, shared_data):
    bench.train(shared_data / "quality/avazu.train.csv.gz")
    test = shared_data / "quality/avazu.test.csv.gz"
    assert (
        cli("evaluate", test, "--store", bench.folder / "store", "--json").json["log_loss"] < 0.412
    )


def test_a_slope_in_an_edited_recipe_is_listed(bench, cli):
    recipe, where = bench.folder / "recipe.toml", ("--store", bench.folder / "store")
    recipe.write_text(
        'label = "click"\nfields = [{ name = "price", kind = "number" }]\n'
        'terms = [{ factors = ["price"] }]'
    )
    bench.train(made_up(), "--recipe", recipe)
    assert cli("weights", "--json", *where).json["weights"][0]["weight"] < 0


@pytest.mark.parametrize(("solver", "tolerance"), [("auto", 1.5e-3), ("sgd", None)])
def test_many_searched_weights_only_ever_loosen_a_fit(bench, monkeypatch, solver, tolerance):
    asked = []

    def noting(objective, settings, **others):
        asked.append(settings.tolerance)
        return solve(objective, settings, **others)

    monkeypatch.setattr("clickrank.training.learners.exact.MANY_WEIGHTS", 5)
    monkeypatch.setattr("clickrank.training.learners.exact.solve", noting)
    bench.train(made_up(), "--solver", solver)
    assert asked[-1] == tolerance
