"""What is known of each weight besides its value. Scoring never loads it.

One row for the intercept, one for each plain number's slope, one for each term's unseen values,
then one for each key:

    key          0 in the rows before the keys
    term         the term's place in the recipe; -1 for the intercept
    value        readable; null for the intercept and the slopes
    weight
    count        the rows that had it
    recent       only in a resumed model: the count, faded by the rows' age
    information  the data's share of its precision
    std_error    only in a plain model, and NaN for a reference level
    spread       only in a plain model: the standard deviation of a slope's number, else NaN
    z            only in a model streamed by FTRL, whose n is `information`
"""

from pathlib import Path

import pyarrow as pa

LEDGER = "ledger.arrow"


def write_ledger(folder: Path, ledger: pa.Table) -> None:
    with pa.ipc.new_file(str(folder / LEDGER), ledger.schema) as writer:
        writer.write_table(ledger)


def read_ledger(folder: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(folder / LEDGER))).read_all()
