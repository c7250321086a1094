"""Reading the table of ads. The one part of serving that needs the reader of logs.

Requests go on meanwhile, so no step may hold the interpreter for long.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError, RequestError
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.recipe import Recipe
from clickrank.logs import Batch, Log, ReadSchema, log_of_frame, open_log
from clickrank.logs.formats.source import SKIP_CURE
from clickrank.logs.sums import BLANK
from clickrank.logs.usual_names import usual_column
from clickrank.model.model import Model
from clickrank.serving.ads.ids import RepeatedIdError, distinct_keys, index_of
from clickrank.serving.ads.raw import BLOCK_ROWS, packed, raw_records, recorded_features
from clickrank.serving.ads.rule_columns import rule_columns
from clickrank.serving.ads.table import BID_COLUMN, AdTable
from clickrank.serving.ranking.candidates import ranked_fields
from clickrank.values.cells import as_text, matches
from clickrank.values.totals import TOTAL_WORD

ID_COLUMNS = ("id", "ad_id", "item_id")


def read_ads(path: Path, model: Model, for_journal: bool) -> AdTable:
    """A `LogError` says what is wrong with the file."""
    return _table(open_log([str(path)]), path, model, for_journal)


def ads_of_frame(frame: Any, model: Model) -> AdTable:
    return _table(log_of_frame(frame), Path("ads"), model, for_journal=False)


def _table(log: Log, path: Path, model: Model, for_journal: bool) -> AdTable:
    """`path` names the table in errors."""
    recipe = model.recipe
    with log:
        id_column, bid_column = _id_column(log, recipe, path), log.find(BID_COLUMN)
        kinds = _kinds(log, recipe) | {id_column: Kind.CATEGORY}
        kinds |= {bid_column: Kind.NUMBER} if bid_column else {}
        batch, profiles = _read(log, kinds, recipe, path), log.profile()
    batch = _without_totals(batch, id_column, bid_column)
    ids = pc.utf8_trim_whitespace(batch.columns[id_column].fill_null(""))
    sources = _sources(batch, recipe, id_column)
    extra = {name for name in (id_column, bid_column) if name and not recipe.field(name)}
    recorded = {name: kind for name, kind in kinds.items() if for_journal and name not in extra}
    keys, index = _index(ids, recipe, path)
    cells = _cells(model.encoder, batch, sources, np.arange(len(ids)))
    columns = {canonical(name): _compact(column) for name, column in batch.columns.items()}
    modelled = {canonical(name): kind for name, kind in kinds.items() if recipe.field(name)}
    features, features_json = recorded_features(batch.columns, recorded)
    return AdTable(
        ids=packed(ids),
        id_column=id_column,
        keys=keys,
        index=index,
        cells=cells,
        fields=ranked_fields(recipe, {recipe.field_numbers[canonical(name)] for name in sources}),
        bids=_bids(batch.columns[bid_column], ids, path) if bid_column else None,
        columns=columns,
        rule_columns=rule_columns(columns, profiles, model.encoder, id_column),
        records=partial(raw_records, columns, modelled),
        features=features,
        features_json=features_json,
    )


def _id_column(log: Log, recipe: Recipe, path: Path) -> str:
    names = list(dict.fromkeys(filter(None, (recipe.ad_id, *ID_COLUMNS))))
    if found := next(filter(None, map(log.find, names)), usual_column(log.columns, names)):
        return found
    raise LogError(f"{path} has no column of ids: call it one of {', '.join(names)}.")


def _kinds(log: Log, recipe: Recipe) -> dict[str, Kind]:
    others = log.profile()
    texts = {
        name: Kind.LIST if p.kind is Kind.LIST else Kind.CATEGORY for name, p in others.items()
    }
    return texts | {name: field.kind for name in log.columns if (field := recipe.field(name))}


def _read(log: Log, kinds: dict[str, Kind], recipe: Recipe, path: Path) -> Batch:
    fields = {name: field for name in kinds if (field := recipe.field(name))}
    try:
        batches = list(log.read(ReadSchema(kinds, time_zone=recipe.time_zone, spellings=fields)))
    except LogError as error:
        raise LogError(str(error).replace(SKIP_CURE, "mend the row, or remove it")) from None
    if not any(map(len, batches)):
        raise LogError(f"{path} has no ads: give it one row for each.")
    return Batch.concat(batches)


def _without_totals(batch: Batch, id_column: str, bid_column: str | None) -> Batch:
    """A total has that word for its id, and no other text. Or its bid is the sum of the others."""
    is_total = matches(as_text(batch.columns[id_column]), rf"\s*{TOTAL_WORD}\s*")
    if not is_total.any() or is_total.all():
        return batch
    others = (cells for name, cells in batch.columns.items() if name != id_column)
    blank = [matches(as_text(c).fill_null(""), BLANK) for c in others if isinstance(c, pa.Array)]
    is_shown = np.all(blank, axis=0) & bool(blank)
    if bid_column and (~is_total).sum() > 1:
        bids = batch.columns[bid_column]
        is_shown |= np.isclose(bids, np.nansum(bids[~is_total]))
    return batch.take(~(is_total & is_shown))


def _sources(batch: Batch, recipe: Recipe, id_column: str) -> dict[str, str]:
    """The column that fills each of the recipe's fields. The ids fill the ad id."""
    sources = {field.name: name for name in batch.columns if (field := recipe.field(name))}
    if recipe.ad_id and (field := recipe.field(recipe.ad_id)):
        sources[field.name] = id_column
    return sources


def _cells(encoder: Encoder, batch: Batch, sources: dict[str, str], rows: Array) -> Cells:
    """Long runs of rows are halved, so that the cells of a block are copied only a few times."""
    if len(rows) > BLOCK_ROWS:
        first, second = (_cells(encoder, batch, sources, half) for half in np.array_split(rows, 2))
        second = encoder.with_items(second.values, encoder.every_field, second.items, first.items)
        return Cells(np.hstack([first.values, second.values]), second.items)
    block = batch.take(rows).columns
    return encoder.cells({field: block[name] for field, name in sources.items()}, len(rows))


def _index(ids: pa.Array, recipe: Recipe, path: Path) -> tuple[Array, Array]:
    """The key of each id, and an index of them."""
    if (blank := pc.index(ids, "").as_py()) >= 0:
        raise LogError(f"{path}: ad number {blank + 1} has no id: give it one.")
    keys, start = [], 0
    try:
        for start in range(0, len(ids), BLOCK_ROWS):
            block = ids.slice(start, BLOCK_ROWS).cast(pa.binary()).to_numpy(zero_copy_only=False)
            keys.append(distinct_keys(block.tolist(), recipe.normalizes_ids)[0])
        start = 0
        joined = np.concatenate(keys)
        return joined, index_of(joined)
    except RepeatedIdError as error:
        repeated = ids[start + error.row].as_py()
        raise LogError(f"{path}: the id {repeated!r} has two rows: keep one.") from None
    except RequestError as error:
        raise LogError(f"{path}: in an id, {error.fault}.") from None


def _bids(bids: Any, ids: pa.Array, path: Path) -> Array | None:
    if (bids < 0).any():
        ad = ids[np.argmax(bids < 0)].as_py()
        raise LogError(f"{path}: the bid of {ad!r} is negative: mend it.")
    return None if np.isnan(bids).all() else np.array(bids, float)


def _compact(column: Any) -> Any:
    return column if isinstance(column, np.ndarray) else column.dictionary_encode()
