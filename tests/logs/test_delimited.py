import csv

import pytest

from clickrank.columns import Kind
from clickrank.errors import LogError, OptionError
from clickrank.logs import ReadOptions, ReadSchema, find_label, open_log
from tests.logs.forms import HEADER, expected, plain, read, records, saved, text

CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def with_line(number, line):
    return "".join([*LINES[: number - 1], line, *LINES[number:]])


FORMS = {
    "tabs": text(delimiter="\t"),
    "semicolons": text(delimiter=";"),
    "pipes": text(delimiter="|"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", ", "),
    "padded and quoted": text(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "Windows line ends": text(lineterminator="\r\n"),
    "Mac line ends": text(lineterminator="\r"),
    "doubled line ends": text(lineterminator="\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-8 mark before a quote": text(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "UTF-16": text(delimiter="\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "names in capitals": text(header=[f" {name.upper()} " for name in HEADER]),
    "separator hint": "sep=;\n" + text(delimiter=";"),
    "titles": 'Ad report\n"March 9, 2026 - March 16, 2026"\n\n' + CLEAN,
    "padded titles": "Ad report,,,,,\nExported,2026-03-09,,,,\n,,,,,\n" + CLEAN,
    "title with a comma": "March 9, 2026\n" + text(delimiter=";", spell={"price": european}),
    "groups of names": "When,What,Where,,How,\n" + CLEAN,
    "blank rows": "\n" + with_line(5, " \n,,,,,\n" + LINES[4]) + "\n\n",
    "total row": CLEAN + 'Total: all ads, --, --, --,"9,876.5",31\n',
    "short total row": CLEAN + "Grand Total,31\n",
    "subtotal": with_line(9, "Subtotal,,,,12.5,3\n" + LINES[8]),
    "repeated header": with_line(30, "\ufeff" + LINES[0] + LINES[29]),
    "two reports": "Report\n" + with_line(30, "Total,,,,,9\nReport\n" + LINES[0] + LINES[29]),
    "index column": "".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(LINES)),
    "named index": "".join(f"{n or 'Unnamed: 0'},{line}" for n, line in enumerate(LINES)),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "decimal commas": text(delimiter=";", spell={"price": european}),
    "quoted decimal commas": text(spell={"price": european}),
    "thousands commas": text(spell={"price": "{:,.2f}".format}),
    "thousands spaces": text(spell={"price": lambda x: european(x).replace(".", "\u202f")}),
    "dollars": text(spell={"price": "${:,.2f}".format}),
    "exponents": text(spell={"price": "{:.8E}".format}),
    **{
        f"labels {no}/{yes}": text(spell={"click": [no, yes].__getitem__})
        for no, yes in [("-1", "+1"), ("0.0", "1.0"), ("FALSE", "True"), (" no", "YES")]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, form):
    assert plain(read(saved(tmp_path, FORMS[form]))) == expected()


def test_what_is_skipped_is_counted(tmp_path):
    content = "Report\n" + with_line(5, "\n" + LINES[0] + LINES[4]) + "Total,,,,,9\n"
    assert read(saved(tmp_path, content)).skipped == {
        "title rows": 1,
        "blank rows": 1,
        "repeated headers": 1,
        "total rows": 1,
    }


def test_an_advertiser_may_be_called_total(tmp_path):
    content = "brand,price,click\nTotal,1.5,1\nShell,2.5,0\nTotal,3.5,0\n"
    assert len(read(saved(tmp_path, content))) == 3
    assert len(read(saved(tmp_path, "brand,city,click\nShell,Rome,0\nTotal,Paris,1\n"))) == 2


@pytest.mark.parametrize(("encoding", "city"), [("cp1252", "São Paulo"), ("gbk", "北京")])
def test_other_encodings_need_the_option(tmp_path, encoding, city):
    path = saved(tmp_path, f"city,click\nRome,0\n{city},1\n".encode(encoding))
    with pytest.raises(LogError, match=r"line 3: .*--encoding"):
        read(path, skip_bad_rows=True)
    assert plain(read(path, encoding=encoding))["city"] == ["Rome", city]


def test_quotes_hold_delimiters_and_line_breaks(tmp_path):
    content = 'ad,click\n"a,\n""b""",1\n5" screen,0\nc,1\nd,2\n'
    assert plain(read(saved(tmp_path, content), skip_bad_rows=True))["ad"] == [
        'a,\n"b"',
        '5" screen',
        "c",
    ]
    with pytest.raises(LogError, match="line 6, column 'click'"):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2026-03-09,7,US,Paris,1.5,2\n", "line 41, column 'click': '2' is not a label"),
        ("2026-03-09,7,US,Paris,1.5,\n", "line 41, column 'click': a blank"),
        ("2026-03-09,7,US,Paris,1.5,-1\n", "line 41, column 'click': '-1' is a third label"),
        ("2026-02-30,7,US,Paris,1.5,1\n", "line 41, column 'time': '2026-02-30' is not a time"),
        ("2026-03-09,7,US,Paris,1.5,1,x\n", "line 41: the row has 7 fields, not 6"),
        ("2026-03-09,7,US,Paris,1.5\n", "line 41: the row has 5 fields, not 6, and ends at"),
        ('2026-03-09,7,US,"Paris,1.5,1\n', "line 41: a quote opens"),
    ],
)
def test_a_bad_row_is_placed_or_skipped(tmp_path, line, message):
    path = saved(tmp_path, with_line(41, line))
    with pytest.raises(LogError, match=f"log.csv, {message}.*--skip-bad-rows"):
        read(path)
    batch = read(path, skip_bad_rows=True)
    assert plain(batch) == expected(records()[:39] + records()[40:])
    assert batch.skipped == {"bad rows": 1}


def test_an_earlier_table_is_not_taken_for_titles(tmp_path):
    content = "ad,price,click\n" + "a,1.5,1\n" * 3 + CLEAN
    with pytest.raises(LogError, match="line 5: the row has 6 fields, not 3"):
        read(saved(tmp_path, content))


def test_a_file_cut_within_quotes_is_refused(tmp_path):
    with pytest.raises(LogError, match="line 3: a quote opens"):
        read(saved(tmp_path, 'click,city\n1,"Rome"\n0,"Par'))


@pytest.mark.parametrize("content", ["a,b,click\nx,y,1,9\n", "a,b,click\nx,1\nx,0\ny,1\n"])
def test_a_header_of_another_width_is_not_taken_for_a_title(tmp_path, content):
    with pytest.raises(LogError, match="line 2: the row has"):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("0\t\t5\t68fd1e64\t\n1\t2\t\t05db9164\tab\n0\t3\t7\t68fd1e64\t\n", "c1"),
        ("-0.01\t14.05\t0\n-1.39\t4.66\t1\n", "c3"),
        ("0.5 14 0\n1.5 4 1\n", "c3"),
        ("1,5;2,5;0\n3,5;4,5;1\n", "c3"),
        ("news,a7,yes\nsport,a9,no\n", "c3"),
    ],
)
def test_without_a_header_the_binary_end_is_the_label(tmp_path, content, label):
    with open_log([saved(tmp_path, content)]) as log:
        assert (log.has_header, find_label(log, None)) == (False, label)
        assert log.estimated_rows == content.count("\n")


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("site\nnews\nsport\n", ("site",)),
        ("site,ad\nnews,a7\n", ("site", "ad")),
        ("No,click\n1,0\n", ("No", "click")),
        ("0,1,click\n" + "0.5,0.25,1\n" * 10, ("0", "1", "click")),
        ("tags,click\n" + "a|b|c|d,1\n" * 10, ("tags", "click")),
        ("Price, EUR;click\n" + "1,5;1\n" * 10, ("Price, EUR", "click")),
        ("Account,Acme\nCurrency,USD\n\nad,click\nx,1\n", ("ad", "click")),
        ("Key,value\n" * 5 + "a,b,click\nx,y,1\nx,z,0\ny,y,0\n", ("a", "b", "click")),
        ("a,,click\n1,2,1\n", ("a", "c2", "click")),
    ],
)
def test_headers_are_found(tmp_path, content, columns):
    assert open_log([saved(tmp_path, content)]).columns == columns


def test_options_override_what_is_detected(tmp_path):
    path = saved(tmp_path, "1:2\n3:4\n")
    assert open_log([path], ReadOptions(delimiter=":", header=True)).columns == ("1", "2")
    path = saved(tmp_path, "news,a7\n")
    assert open_log([path], ReadOptions(header=False)).columns == ("c1", "c2")


@pytest.mark.parametrize(
    "options", [{"encoding": "klingon"}, {"decimal": "x"}, {"date_order": "x"}, {"delimiter": "ab"}]
)
def test_senseless_options_are_refused(options):
    with pytest.raises(OptionError, match="--"):
        ReadOptions(**options)


def test_a_lacking_column_is_an_error_unless_optional(tmp_path):
    path, kinds = saved(tmp_path, CLEAN), {"adid": Kind.CATEGORY}
    with pytest.raises(LogError, match="has no column 'adid': rename 'ad_id'"):
        read(path, wanted=ReadSchema(kinds))
    batch = read(path, wanted=ReadSchema(kinds, optional=frozenset(kinds)))
    assert (len(batch), batch.columns) == (60, {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,click\n", "has no rows"),
        ("a,A ,click\n1,2,1\n", "two columns are named"),
        ("a,click,click\n1,0,1\n", "two columns are named 'click'"),
        (CLEAN.encode("utf-16-le").replace(b"\xf6", b"o").replace(b"\xe3", b"a"), "utf-16-le"),
        (b"PK\x03\x04\xff", "Excel workbook"),
        ('[{"click": 1},', "JSON array"),
        ("a,click\n" + "x" * 2**20 + ",1\n", "line 2: the line is longer than the limit"),
        ("a," * 10_000 + "click\n" + "1," * 10_000 + "1\n", "10,001 columns"),
    ],
    ids=range(9),
)
def test_what_is_no_log_is_refused(tmp_path, content, message):
    with pytest.raises(LogError, match=message):
        read(saved(tmp_path, content))
