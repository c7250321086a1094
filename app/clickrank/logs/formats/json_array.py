"""One JSON array of objects as JSON Lines, each object spelled as it was."""

import json
import re
from collections.abc import Iterator

from clickrank.errors import LogError
from clickrank.logs.formats.text import TextFile

MAX_ARRAY_BYTES = 128 << 20
OPENING, SEPARATOR, CLOSING = map(re.compile, (r"\s*\[\s*", r"\s*,\s*", r"\s*\]\s*\Z"))


def array_as_lines(text: TextFile) -> bytes:
    name, content = text.file.name, text.start(MAX_ARRAY_BYTES + 1)
    if len(content) > MAX_ARRAY_BYTES:
        raise LogError(
            f"{name}: is one JSON array of over {MAX_ARRAY_BYTES >> 20} MiB, the limit: "
            "write JSON Lines, an object a line (jq -c '.[]')."
        )
    try:
        items = _items(content.decode("utf-8-sig"))
        return b"".join(item.encode().translate(None, b"\r\n") + b"\n" for item in items)
    except UnicodeDecodeError as error:
        raise text.undecodable(text.where(error.start)) from None
    except (ValueError, RecursionError) as error:
        raise LogError(f"{name}: is not one whole JSON array ({error}): export it again.") from None


def _items(array: str) -> Iterator[str]:
    decoder, gap = json.JSONDecoder(), OPENING.match(array)
    end = gap.end() if gap else 0
    while not CLOSING.match(array, end):
        if not gap:
            raise json.JSONDecodeError("Expecting a comma or the array's end", array, end)
        _, end = decoder.raw_decode(array, gap.end())
        yield array[gap.end() : end]
        gap = SEPARATOR.match(array, end)
