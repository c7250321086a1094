"""Numbers, times, labels and kinds: what cells mean."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from clickrank.columns import Kind
from clickrank.errors import LogError, NotANumberError
from clickrank.logs import Outcome, ReadSchema, find_label, log_of_frame, open_log
from clickrank.values.plain import ValueReader
from clickrank.values.spelling import Spelling
from tests.logs.forms import expected, plain, read, records, saved, text

NUMBERS, TIMES = ReadSchema({"x": Kind.NUMBER}), ReadSchema({"x": Kind.TIME})


def column(folder, cells, delimiter=";", beside="a", name="log.csv"):
    rows = [{"x": cell, "y": beside} for cell in cells]
    return saved(folder, text(rows, ["x", "y"], delimiter=delimiter), name)


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "delimiter", "numbers"),
    [
        (["1.234", "5.5"], ";", [1.234, 5.5]),
        (["1.234", "5,5"], ";", [1234, 5.5]),
        (["1,234", "1,234,567"], ";", [1234, 1234567]),
        (["1,234", "0,125"], ";", [1.234, 0.125]),
        (["1,234", "12"], ",", [1234, 12]),
        (["1.234", "12"], ",", [1.234, 12]),
        (["1.234", "12"], "\t", [1.234, 12]),
        (["1'234.5", "12,34,567", "\u22123", "1.1%", "5 €"], ",", [1234.5, 1234567, -3, 0.011, 5]),
        (["5 %", "2e1%"], ",", [0.05, 0.2]),
        (["--", "NULL", "N/A", "nan", "inf", "#DIV/0!", "", "1"], ",", [None] * 7 + [1]),
    ],
)
def test_a_column_settles_its_decimal_mark(tmp_path, cells, delimiter, numbers):
    assert plain(read(column(tmp_path, cells, delimiter), wanted=NUMBERS))["x"] == numbers


def test_an_ambiguous_number_needs_a_neighbour_or_the_option(tmp_path):
    assert read(column(tmp_path, ["1.234"], beside="0,5"), wanted=NUMBERS).columns["x"] == 1234
    path = column(tmp_path, ["7", "1.234"])
    with pytest.raises(LogError, match=r"line 3, column 'x': '1.234' is ambiguous.*--decimal"):
        read(path, wanted=NUMBERS)
    assert read(path, wanted=NUMBERS, decimal=",").columns["x"][1] == 1234
    assert read(path, wanted=NUMBERS, decimal=".").columns["x"][1] == 1.234


def test_text_among_numbers_is_skipped_only_if_the_column_surely_holds_numbers(tmp_path):
    path = column(tmp_path, ["1", "--", "many"])
    batch = read(path, wanted=NUMBERS, skip_bad_rows=True)
    assert batch.skipped == {"bad rows": 1, "cells of x read as missing": 1}
    with pytest.raises(NotANumberError, match="line 4, column 'x': 'many'") as caught:
        read(path, wanted=ReadSchema(NUMBERS.kinds, tentative=frozenset("x")), skip_bad_rows=True)
    assert caught.value.column == "x"


@pytest.mark.parametrize("cell", ["007", "9007199254740993", "12345678901234567890"])
def test_an_id_among_guessed_numbers_is_not_rounded(tmp_path, cell):
    wanted = ReadSchema(NUMBERS.kinds, tentative=frozenset("x"))
    with pytest.raises(NotANumberError, match=f"line 4, column 'x': '{cell}'"):
        read(column(tmp_path, ["0", "7", cell]), wanted=wanted)


def test_a_few_numbers_grouped_by_no_break_spaces_are_numbers(tmp_path):
    path = column(tmp_path, ["1\xa0234,5", "12,25"])
    assert open_log([path]).profile()["x"].kind is Kind.NUMBER


def styled(style):
    return {"x": Spelling(name="x", kind=Kind.TIME, time_format=style)}


PATTERNS = [
    *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S UTC", "%Y%m%dT%H%M%S"),
    *("%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M:%S", "%d/%m/%y %H:%M", "%m/%d/%Y %I:%M %p"),
    *("%Y/%m/%d %H:%M", "%d %b %Y %H:%M", "%B %d, %Y %I:%M:%S %p", "%d-%b-%y %H:%M"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%d/%b/%Y:%H:%M:%S +0000", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S000"),
]
SPELLINGS = {
    **{pattern: f"{{:{pattern}}}".format for pattern in PATTERNS},
    **{
        f"epoch {scale}": lambda time, scale=scale: (
            int(time.replace(tzinfo=UTC).timestamp()) * scale
        )
        for scale in (1, 10**3, 10**6, 10**9)
    },
    "offset": lambda time: time.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-5.5))),
    "spreadsheet": lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_times(tmp_path, spelling):
    spell = SPELLINGS[spelling]
    path = saved(tmp_path, text(spell={"time": spell}))
    assert plain(read(path))["time"] == pytest.approx(expected()["time"], abs=1e-3, rel=0)
    style = open_log([path]).profile()["time"].time_format
    reader = ValueReader(Spelling(name="time", kind=Kind.TIME, time_format=style), "UTC")
    sent = [str(spell(record["time"])) for record in records()]
    assert reader.read(sent) == pytest.approx(expected()["time"], abs=1e-3, rel=0)


def test_avazu_hours(tmp_path):
    path = saved(tmp_path, "id,click,hour\n10000169349117863715,0,14102100\n11,1,14103023\n")
    assert open_log([path]).profile()["hour"].time_format == "%y%m%d%H"
    assert plain(read(path))["hour"] == [utc(2014, 10, 21), utc(2014, 10, 30, 23)]


def test_an_ambiguous_date_needs_another_file_the_recipe_or_the_option(tmp_path):
    path, february = column(tmp_path, ["01/02/2024"]), utc(2024, 2, 1)
    with pytest.raises(LogError, match=r"line 2, column 'x': '01/02/2024' .*--date-order dmy"):
        read(path, wanted=TIMES)
    other = column(tmp_path, ["13/02/2024"], name="other.csv")
    hinted = ReadSchema(TIMES.kinds, spellings=styled("%d/%m/%Y"))
    assert read(path, other, wanted=TIMES).columns["x"][0] == february
    assert read(path, wanted=hinted).columns["x"] == february
    assert read(path, wanted=hinted, date_order="mdy").columns["x"] == utc(2024, 1, 2)


def test_one_late_date_settles_a_long_column(tmp_path):
    path = column(tmp_path, ["01/02/2024"] * 30_000 + ["01/13/2024"] + ["01/02/2024"] * 999)
    assert read(path, wanted=TIMES).columns["x"][0] == utc(2024, 1, 2)


def test_a_recipe_may_give_a_pattern_of_its_own(tmp_path):
    wanted = ReadSchema(TIMES.kinds, spellings=styled("day %j of %Y"))
    assert read(column(tmp_path, ["day 32 of 2024"]), wanted=wanted).columns["x"] == utc(2024, 2, 1)


def test_only_times_without_an_offset_are_in_the_zone(tmp_path):
    path = column(tmp_path, ["2026-01-01 12:00", "2026-07-01 12:00", "2026-07-01T12:00Z", "--"])
    batch = read(path, wanted=ReadSchema(TIMES.kinds, time_zone="Europe/Paris"))
    assert plain(batch)["x"] == [
        utc(2026, 1, 1, 11),
        utc(2026, 7, 1, 10),
        utc(2026, 7, 1, 12),
        None,
    ]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["1", "2.5", "NULL"], Kind.NUMBER),
        ("x", ["-0.49917162609493676", "1"], Kind.NUMBER),
        ("x", ["007", "7"], Kind.CATEGORY),
        ("x", ["9007199254740993", "1"], Kind.CATEGORY),
        ("x", ["1", "2", "many"], Kind.CATEGORY),
        ("x", ["NA"], Kind.CATEGORY),
        ("x", ["10%", "20%"], Kind.NUMBER),
        ("x", ["$4.99", "$12"], Kind.NUMBER),
        ("x", ["$4.99", "$12"] * 100 + ["free"], Kind.CATEGORY),
        ("x", ["10.3.12", "11.2.10"], Kind.CATEGORY),
        ("x", ["192.168.10.1", "10.10.10.10"], Kind.CATEGORY),
        ("user", ["1773014400", "1773014455"], Kind.NUMBER),
        ("createdAt", ["1773014400", "1773014455"], Kind.TIME),
        ("hour", ["0", "23"], Kind.NUMBER),
        ("day", ["20260309"], Kind.TIME),
        ("x", ['["a", "b"]', "['c']", "[]"], Kind.LIST),
        ("x", ["[18, 25]", "[26, 35]"], Kind.CATEGORY),
    ],
)
def test_kinds(name, cells, kind):
    assert log_of_frame({name: cells}).profile()[name].kind is kind


@pytest.mark.parametrize("name", ["click", "Clicked", "is_click", "LABEL", "Clicked on Ad"])
def test_the_label_is_found_by_name(name):
    log = log_of_frame({"click_time": [1, 0], name: [0, 1], "clicks": [3, 4]})
    assert find_label(log, None) == name


@pytest.mark.parametrize("names", [("won", "mobile"), ("click", "label")])
def test_a_doubtful_label_lists_the_candidates(names):
    log = log_of_frame({"price": [2, 3]} | {name: [0, 1] for name in names})
    with pytest.raises(LogError, match=f"--label. Candidates: {', '.join(names)}"):
        find_label(log, None)
    assert find_label(log, names[1].upper()) == names[1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,,1", "'shown': a blank"),
        ("1,2,-1", "'weight': '-1' is negative"),
    ],
)
def test_counts_and_weights(tmp_path, row, message):
    path = saved(tmp_path, f'clicks,shown,weight\n2,"1,000",0.5\n{row}\n')
    wanted = ReadSchema({}, Outcome("clicks", "shown", "weight"))
    with pytest.raises(LogError, match=f"line 3, column {message}"):
        read(path, wanted=wanted)
    batch = read(path, wanted=wanted, skip_bad_rows=True)
    assert (batch.clicks, batch.trials) == (1, 500)
