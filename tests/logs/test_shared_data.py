import pytest

from clickrank.errors import LogError
from tests.logs.forms import plain, read


def folded(path, **options):
    columns = plain(read(path, **options))
    return columns | {"device": [device.lower() for device in columns["device"]]}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("excel_europe.csv", "cp1252"),
        ("excel_unicode.txt", None),
        ("typed_by_hand.csv", None),
        ("titled_report.csv", None),
        ("plus_minus_labels.tsv", None),
        ("events.jsonl", None),
    ],
)
def test_awkward_files_read_as_the_clean_one(shared_data, name, encoding):
    folder = shared_data / "awkward"
    assert folded(folder / name, encoding=encoding) == folded(folder / "clean.csv")


@pytest.mark.parametrize("name", ["bad_label_line_301", "ragged_line_411", "short_line_205"])
def test_broken_files_are_refused_by_line(shared_data, name):
    with pytest.raises(LogError, match=f"line {name[-3:]}"):
        read(shared_data / "awkward" / f"{name}.csv")
