"""A recipe as the TOML file that people edit."""

import re
import tomllib
from pathlib import Path

import tomli_w

from clickrank.errors import OptionError
from clickrank.features.recipe import Recipe, checked_recipe

ITEM_A_LINE = re.compile(r"\[\n((?:[^{\n].*,\n)*?[^{\n].*),\n\]")
"""How the TOML writer lays out a list of values, which reads better on one line."""

HEADING = """\
# A clickrank recipe. Edit it, and pass it back with: clickrank train FILE --recipe THIS_FILE
# A term lists one to four factors: site, price/16 (the bins named 16), rooms/exact, time/hour,
# time/weekday. A larger penalty holds its weights closer to zero.

"""


def read_recipe(path: Path) -> Recipe:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise OptionError(f"{path}: cannot be read as a recipe in UTF-8 TOML: {error}") from None
    return checked_recipe(content, str(path))


def to_toml(recipe: Recipe) -> str:
    content = recipe.model_dump(mode="json", exclude_defaults=True)
    terms = [term.model_dump(mode="json", exclude_none=True) for term in recipe.terms]
    settings = {"hash_version": recipe.hash_version, "time_zone": recipe.time_zone}
    text = tomli_w.dumps(settings | content | {"terms": terms}, indent=0)
    return HEADING + ITEM_A_LINE.sub(lambda items: "[" + items[1].replace(",\n", ", ") + "]", text)
