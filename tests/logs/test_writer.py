import pyarrow as pa
import pytest

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.errors import OptionError
from clickrank.logs import ReadSchema, table_writer
from tests.logs.forms import plain, read

TABLE = pa.table(
    {
        "ad, id": ["007", 'a,\t"b"\nc', None],
        "price": [0.1, None, 1e-9],
        "tags": [["a", "b"], [], None],
    }
)


@pytest.mark.parametrize(
    "name", ["a.csv", "a.TSV", "a.jsonl", "a.parquet", "a.csv.gz", "a.tsv.zst"]
)
def test_what_is_written_reads_back(tmp_path, name):
    with table_writer(tmp_path / name) as writer:
        writer.write(TABLE[:1])
        writer.write(TABLE[1:])
    kinds = {"ad, id": Kind.CATEGORY, "price": Kind.NUMBER, "tags": Kind.LIST}
    rows = plain(read(tmp_path / name, wanted=ReadSchema(kinds)))
    assert rows == TABLE.to_pydict() | {"tags": [f"a{ITEM_SEPARATOR}b", None, None]}


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.parquet"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as writer:
        writer.write(TABLE)
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("name", "message"),
    [("link.csv", "never written over"), ("out.xlsx", "end the name"), ("no/out.csv", "folder")],
)
def test_bad_targets_are_refused(tmp_path, name, message):
    (tmp_path / "in.csv").write_text("a\n")
    (tmp_path / "link.csv").symlink_to("in.csv")
    with (
        pytest.raises(OptionError, match=message),
        table_writer(tmp_path / name, [tmp_path / "in.csv"]),
    ):
        pass
