import typer
from typer.testing import CliRunner

from clickrank.cli.option_groups import OutcomeOptions, ReadingOptions, with_groups


def test_a_command_gets_each_group_whole_with_its_defaults():
    app, calls = typer.Typer(), []

    @app.command()
    @with_groups
    def command(file: str, *, outcome: OutcomeOptions, top: int = 5, reading: ReadingOptions):
        calls.append((file, outcome, top, reading))

    CliRunner().invoke(app, ["a.csv", "--no-header", "--negative-rate", "0.5", "--top", "2"])
    assert calls == [("a.csv", OutcomeOptions(negative_rate=0.5), 2, ReadingOptions(header=False))]


def test_a_tab_may_be_spelt_out(tmp_path):
    (path := tmp_path / "log.csv").write_text("site\tclick\na\t1\nb\t0\n")
    with ReadingOptions(delimiter="tab").open([str(path)]) as log:
        assert list(log.columns) == ["site", "click"]
