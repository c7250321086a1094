"""Whether the cells of a column have parts: a text's words, a list's items, a vector's numbers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.compiled import Array
from clickrank.values.categories import WRITTEN_LIST
from clickrank.values.cells import as_mask, as_vectors, matches
from clickrank.values.limits import MAX_ITEMS
from clickrank.values.spelling import Separator

MOST_VALUES, MOST_BYTES, FEWEST_VALUES = 2000, 300_000, 50
"""How many different cells are looked at."""
MOST = 0.9
MACHINE_MADE = r"(?s:(\w+://|www\.|/)\S*|[\w.-]+/v?\d[\w.]*( .*)?|\{\s*[\"'].*\})"
"""URLs, paths, user agents and JSON objects."""
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
LETTERS_A_WORD = 2.5
"""In the scripts that are written without spaces."""
SPACED_IDS = r"[\w.:-]*\d[\w.:-]*( [\w.:-]*\d[\w.:-]*)*"
SEPARATORS: tuple[Separator, ...] = ("|", "^", ";", ",", " ")
SENTENCE_WORDS, PHRASE_WORDS = 4, 1.5
FEW_SENTENCES, FEW_PHRASES, MANY_PHRASES = 8, 30, 300
LONGEST_CODE_BYTES = 64
"""Longer values, such as URLs, count against the memory for a sample."""


@dataclass(frozen=True)
class Contents:
    kind: Kind | None = None
    """Text, list or vector; None where the cells seem to have no parts."""
    separator: Separator | None = None
    """What parts the items, if the column is read as a list."""
    length: int = 1
    """The usual count of numbers, if it is read as a vector."""
    cell_bytes: float = 0


def contents_of(values: pa.Array, is_list: bool) -> Contents:
    """From a column's different texts, none of them empty. `is_list` if they say so themselves."""
    size = pc.mean(pc.binary_length(values)).as_py() or 1
    count = int(np.clip(MOST_BYTES / size, FEWEST_VALUES, MOST_VALUES))
    some = values.take(np.unique(np.linspace(0, len(values) - 1, count).astype(int)))
    if not is_list and not matches(some, rf"(?s:.*([ ,;|^]|{UNSPACED}).*)").any():
        return Contents(cell_bytes=size if size > LONGEST_CODE_BYTES else 0)
    length, is_vector = _as_vector(some)
    if is_vector:
        return Contents(Kind.VECTOR, length=length, cell_bytes=4 * length)
    bare = some.filter(~matches(some, rf"{WRITTEN_LIST}|(?s:.*{ITEM_SEPARATOR}.*)"))
    cells = {mark: as_mask(pc.match_substring(bare, mark)).sum() for mark in SEPARATORS}
    present = list(filter(cells.__getitem__, SEPARATORS))
    likeliest = max(present, key=lambda mark: (mark != " ", cells[mark]), default=None)
    if matches(some, MACHINE_MADE).mean() > 0.5 and not is_list:
        return Contents(None, likeliest, length, size)
    separator = next((mark for mark in present if _separates(mark, bare)), None)
    if is_list or separator:
        return Contents(Kind.LIST, separator, length, size)
    kind = Kind.TEXT if _is_text(some, len(values)) else None
    return Contents(kind, likeliest, length, size)


def _as_vector(texts: pa.Array) -> tuple[int, bool]:
    """The commonest count of numbers, and whether these are measurements of that length."""
    counts = as_vectors(texts, 1)[1]
    length = int(np.bincount(counts[counts > 0], minlength=2)[1:].argmax()) + 1
    if not 1 < length <= MAX_ITEMS or (counts[counts != 0] == length).mean() < MOST:
        return min(length, MAX_ITEMS), False
    vectors = as_vectors(texts, length)[0][counts == length]
    are_ranges = length == 2 and len(vectors) <= FEW_PHRASES
    return length, not (are_ranges or _are_ids(vectors))


def _are_ids(vectors: Array) -> bool:
    """Whole numbers are, unless they are flags or an embedding rounded to bytes."""
    if (vectors != np.round(vectors)).any():
        return False
    are_flags = vectors.shape[1] > 2 and np.isin(vectors, (-1, 0, 1)).all()
    return not (are_flags or (abs(vectors).max() <= 128 and (vectors < -1).mean() > 0.2))


def _separates(mark: str, texts: pa.Array) -> bool:
    """Whether the pieces between these marks are ids or tags, and not stretches of prose."""
    lists = pc.split_pattern(texts, mark)
    sizes = pc.list_value_length(lists).to_numpy()
    items = pc.utf8_trim_whitespace(pc.list_flatten(lists))
    share, words = (sizes > 1).mean(), _mean_words(items)
    varies = len(texts) > FEW_SENTENCES and sizes.max() > 2
    if mark == " ":
        return bool(varies and share > 0.2 and matches(texts, SPACED_IDS).mean() > MOST)
    are_tags = _repeat(items) and words < (2 * SENTENCE_WORDS if share > 0.5 else SENTENCE_WORDS)
    if mark in "|^":
        return bool(share > 0.02 and (are_tags or words < PHRASE_WORDS))
    are_ids = matches(items, r"\S*\d\S*").mean() > MOST
    return bool(varies and share > 0.2 and (are_ids or (are_tags and words < 2)))


def _is_text(texts: pa.Array, distinct: int) -> bool:
    """Sentences are text. So are phrases, if there are many or they share their words."""
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), f"({UNSPACED})", r" \1 ")
    words = pc.list_flatten(pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced)))
    if matches(words, r"\P{N}*\p{L}\P{N}*").mean() < 0.4 and not _repeat(words):
        return False
    if _mean_words(texts) >= SENTENCE_WORDS:
        return distinct > FEW_SENTENCES
    enough = FEW_PHRASES if _repeat(words) else MANY_PHRASES
    return _mean_words(texts) >= PHRASE_WORDS and distinct > enough


def _mean_words(texts: pa.Array) -> float:
    letters = _occurrences(texts, UNSPACED)
    spaced = pc.replace_substring_regex(texts, UNSPACED, " ") if letters else texts
    words = _occurrences(spaced, r"\S*[\p{L}\p{N}]\S*")
    return (words + letters / LETTERS_A_WORD) / len(texts)


def _occurrences(texts: pa.Array, pattern: str) -> int:
    marked = pc.replace_substring_regex(texts, pattern, "\0")
    return int(pc.sum(pc.count_substring(marked, "\0")).as_py())


def _repeat(pieces: pa.Array) -> bool:
    """Whether the usual piece is part of several different cells."""
    return 2 * len(pieces.unique()) <= len(pieces)
