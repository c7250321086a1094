"""The table's columns as the rules of a slate read them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.columns import Kind, canonical
from clickrank.features.encoder import Encoder
from clickrank.logs.sniffing.profile import Profile
from clickrank.serving.ads.label_reader import BIDS, IDS, LabelReader
from clickrank.serving.ads.labels import Labels
from clickrank.serving.ads.table import RuleColumn
from clickrank.values.cells import as_list, matches
from clickrank.values.sent import parse_sent


def rule_columns(
    columns: Mapping[str, Any], profiles: Mapping[str, Profile], encoder: Encoder, id_column: str
) -> dict[str, RuleColumn]:
    """By canonical name, vectors aside. The ids also go by the model's name for them."""
    recipe, found = encoder.recipe, {}
    for name, profile in profiles.items():
        column = columns[canonical(name)]
        field = recipe.field((recipe.ad_id or name) if name == id_column else name)
        if field and field.kind is Kind.VECTOR:
            continue
        if field:
            read = _read(LabelReader(field, recipe.time_zone), column, encoder)
        elif name == id_column or isinstance(column, np.ndarray):
            read = _read(IDS if name == id_column else BIDS, column, encoder)
        else:
            read = _as_numbers(column, profile, encoder) or _as_texts(column, profile)
        found[canonical(name)] = read
    return found | {canonical(recipe.ad_id or id_column): found[canonical(id_column)]}


def _read(reader: LabelReader, column: Any, encoder: Encoder) -> RuleColumn:
    if not isinstance(column, np.ndarray):
        return RuleColumn(reader, reader.of_texts(column))
    is_time = reader.field.kind is Kind.TIME  # A request's time is read on the model's clock.
    return RuleColumn(reader, Labels.of_numbers(encoder.local_times(column) if is_time else column))


def _as_numbers(column: pa.Array, profile: Profile, encoder: Encoder) -> RuleColumn | None:
    """If all its cells are numbers or times. Bare whole numbers may be ids, and so stay texts."""
    if profile.kind not in (Kind.NUMBER, Kind.TIME):
        return None
    if profile.kind is Kind.NUMBER and matches(column.dictionary, r"-?\d*").all():
        return None
    zone = encoder.recipe.time_zone
    style = {"decimal": profile.decimal, "time_format": profile.time_format}
    reader = LabelReader.guessed(profile.kind, zone, words_are_missing=True, **style)
    strict = reader.field.model_copy(update={"words_are_missing": False})
    parsed = parse_sent(column.dictionary, strict, zone)
    if parsed.bad.any():
        return None
    numbers = pa.array(parsed.values).take(column.indices).to_numpy(zero_copy_only=False)
    return _read(reader, numbers, encoder)


def _as_texts(column: pa.Array, profile: Profile) -> RuleColumn:
    if Kind.LIST not in (profile.kind, profile.contents.kind):
        reader = LabelReader.guessed(Kind.CATEGORY)
        return RuleColumn(reader, reader.of_texts(column))
    reader = LabelReader.guessed(Kind.LIST, separator=profile.contents.separator)
    lists = as_list(column.dictionary, reader.field.separator)
    return RuleColumn(
        reader, reader.of_texts(pa.DictionaryArray.from_arrays(column.indices, lists))
    )
