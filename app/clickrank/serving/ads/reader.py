"""Reading the table of ads. The one part of serving that needs the reader of logs."""

import math
from pathlib import Path
from sys import intern
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError, RequestError
from clickrank.features.recipe import Recipe
from clickrank.logs import Batch, Log, ReadSchema, open_log
from clickrank.model.model import Model
from clickrank.serving.ads.ids import RepeatedIdError, distinct_keys
from clickrank.serving.ads.table import AdTable
from clickrank.serving.ranking.candidates import ranked_fields
from clickrank.values.cells import as_text
from clickrank.values.plain import GROUPED
from clickrank.values.spelling import TYPED

ID_COLUMNS = ("id", "ad_id", "item_id")
BID_COLUMN = "bid"


def read_ads(path: Path, model: Model, for_journal: bool) -> AdTable:
    """A `LogError` says what is wrong with the file."""
    recipe = model.recipe
    with open_log([str(path)]) as log:
        id_column, bid_column = _id_column(log, recipe, path), log.find(BID_COLUMN)
        kinds = _kinds(log, recipe, for_journal) | {id_column: Kind.CATEGORY}
        kinds |= {bid_column: Kind.NUMBER} if bid_column else {}
        batch = _read(log, kinds, recipe, path)
    ids = [(text or "").strip() for text in batch.columns[id_column].to_pylist()]
    columns = _model_columns(batch, recipe, id_column)
    extra = {name for name in (id_column, bid_column) if name and not recipe.field(name)}
    features = {name: kind for name, kind in kinds.items() if name not in extra}
    encoded = [text.encode() for text in ids]
    return AdTable(
        ids=encoded,
        index=_index(encoded, recipe, path),
        cells=model.encoder.cells(columns, len(ids)),
        fields=ranked_fields(recipe, {recipe.field_numbers[canonical(name)] for name in columns}),
        bids=_bids(batch.columns[bid_column], ids, path) if bid_column else None,
        features=_rows(batch, features, len(ids)) if for_journal else (),
    )


def _id_column(log: Log, recipe: Recipe, path: Path) -> str:
    names = list(dict.fromkeys(filter(None, (recipe.ad_id, *ID_COLUMNS))))
    for name in names:
        if found := log.find(name):
            return found
    raise LogError(f"{path} has no column of ids: call it one of {', '.join(names)}.")


def _kinds(log: Log, recipe: Recipe, with_others: bool) -> dict[str, Kind]:
    others = log.profile() if with_others else {}
    texts = {
        name: Kind.LIST if p.kind is Kind.LIST else Kind.CATEGORY for name, p in others.items()
    }
    return texts | {name: field.kind for name in log.columns if (field := recipe.field(name))}


def _read(log: Log, kinds: dict[str, Kind], recipe: Recipe, path: Path) -> Batch:
    fields = {name: field for name in kinds if (field := recipe.field(name))}
    batches = list(log.read(ReadSchema(kinds, time_zone=recipe.time_zone, spellings=fields)))
    if not any(map(len, batches)):
        raise LogError(f"{path} has no ads: give it one row for each.")
    return Batch.concat(batches)


def _model_columns(batch: Batch, recipe: Recipe, id_column: str) -> dict[str, Any]:
    """The table's columns under the recipe's names. The ids fill the ad id."""
    sources = {field.name: name for name in batch.columns if (field := recipe.field(name))}
    columns = {field: batch.columns[name] for field, name in sources.items()}
    if recipe.ad_id and (field := recipe.field(recipe.ad_id)):
        ids = batch.columns[id_column]
        columns[field.name] = ids if field.is_text else ids.to_pylist()
    return columns


def _index(ids: list[bytes], recipe: Recipe, path: Path) -> Array:
    if b"" in ids:
        raise LogError(f"{path}: ad number {ids.index(b'') + 1} has no id: give it one.")
    try:
        return distinct_keys(ids, recipe.normalizes_ids)[1]
    except RepeatedIdError as error:
        repeated = ids[error.row].decode()
        raise LogError(f"{path}: the id {repeated!r} has two rows: keep one.") from None
    except RequestError as error:
        raise LogError(f"{path}: in an id, {error.fault}.") from None


def _bids(bids: Any, ids: list[str], path: Path) -> Array | None:
    if (bids < 0).any():
        raise LogError(f"{path}: the bid of {ids[np.argmax(bids < 0)]!r} is negative: mend it.")
    return None if np.isnan(bids).all() else np.array(bids, float)


def _rows(batch: Batch, kinds: dict[str, Kind], count: int) -> list[dict[str, str]]:
    columns = {name: _raw(batch.columns[name], kind) for name, kind in kinds.items()}
    # Rows that share their repeated texts take less memory, and are quicker to write out.
    return [{name: intern(texts[row]) for name, texts in columns.items()} for row in range(count)]


def _raw(column: Any, kind: Kind) -> list[str]:
    """The cells as a request would give them."""
    if kind is Kind.VECTOR:
        numbers = pa.array(column.ravel()).cast(pa.string())
        lists = pa.FixedSizeListArray.from_arrays(numbers, column.shape[1])
        column, kind = pc.if_else(np.isnan(column[:, 0]), "", as_text(lists)), Kind.LIST
    if isinstance(column, np.ndarray):
        spell = _time_text if kind is Kind.TIME else _number_text
        return ["" if math.isnan(number) else spell(number) for number in column.tolist()]
    mark = ITEM_SEPARATOR if kind is Kind.LIST else ""
    return [mark + text if text else "" for text in column.to_pylist()]


def _number_text(number: float) -> str:
    return repr(number) + (TYPED if GROUPED.fullmatch(repr(number)) else "")


def _time_text(seconds: float) -> str:
    return f"{np.datetime64(round(seconds * 1e6), 'us')}Z"
