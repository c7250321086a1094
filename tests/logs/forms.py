"""One small log, the ways of writing it down, and a reading that can be compared."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np

from clickrank.logs import Batch, Outcome, ReadOptions, ReadSchema, find_label, open_log

ADS = ["007", "7", "A-5", "9007199254740992", "9007199254740993", "12345678901234567890"]
HEADER = ["time", "ad_id", "country", "city", "price", "click"]


def records(count=60):
    rng = np.random.default_rng(0)
    return [
        {
            "time": datetime(2026, 3, 9) + timedelta(minutes=157 * number),
            "ad_id": ADS[number % len(ADS)],
            "country": ["NA", "US", "DE"][rng.integers(3)],
            "city": ["Köln", "São Paulo", "Paris"][rng.integers(3)],
            "price": round(float(rng.lognormal(6.5, 1)), 2),
            "click": int(rng.integers(2)),
        }
        for number in range(count)
    ]


def text(rows=None, header=HEADER, spell=None, **dialect):
    """Delimited text. `spell` holds a function for each column that is written another way."""
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n"} | dialect)
    writer.writerows([header] if header else [])
    for row in records() if rows is None else rows:
        writer.writerow((spell or {}).get(name, str)(value) for name, value in row.items())
    return out.getvalue()


def saved(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def everything(log):
    """All columns as their profiles have them, with the label as the outcome."""
    label = find_label(log, None)
    kinds = {name.lower(): each.kind for name, each in log.profile().items() if name != label}
    return ReadSchema(kinds, Outcome(label))


def read(*paths, wanted=None, **options):
    with open_log(paths, ReadOptions(**options)) as log:
        return Batch.concat(list(log.read(wanted or everything(log))))


def plain(batch):
    """The batch as lists, with None for a missing value."""
    columns = batch.columns | ({"clicks": batch.clicks} if batch.trials.any() else {})
    return {name: values(column) for name, column in columns.items()}


def values(column):
    if isinstance(column, np.ndarray):
        return [None if np.isnan(number) else number for number in column.tolist()]
    return [(cell or "").strip() or None for cell in column.to_pylist()]


def expected(rows=None):
    rows = records() if rows is None else rows
    columns = {name: [row[name] for row in rows] for name in HEADER}
    columns["time"] = [(each - datetime(1970, 1, 1)).total_seconds() for each in columns["time"]]
    columns["clicks"] = columns.pop("click")
    return columns
