import pytest

from clickrank.errors import OptionError
from clickrank.features.recipe_file import read_recipe, to_toml

RECIPE = """
label = "click"
position = "slot"
fields = [
    {name = "Site", kind = "category", fold_case = true},
    {name = "km/h", kind = "number", bins = {4 = [1, 2.5]}},
    {name = "slot", kind = "category", default = "top"},
]
terms = [{factors = ["site"]}, {factors = ["site", "km/h/4"], penalty = 7}]
"""


def read(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text, encoding="utf-8")
    return read_recipe(tmp_path / "recipe.toml")


def test_a_written_recipe_reads_back_the_same(tmp_path):
    recipe = read(tmp_path, "\ufeff" + RECIPE)
    assert read(tmp_path, to_toml(recipe)).model_dump() == recipe.model_dump()
    assert [recipe.term_label(term) for term in recipe.terms] == ["Site", "Site:km/h"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["site"]', '["sight"]', "'sight', which is no field"),
        ("km/h/4", "km/h/8", "offers only km/h/4"),
        ("km/h/4", "km/h", "crosses a plain number"),
        ("km/h/4", "slot", "never crossed"),
        ('["site"]', '["km/h/4", "Site"]', "listed twice"),
        ("[1, 2.5]", "[2.5, 1]", "must rise"),
        ("penalty = 7", "penalty = -7", "terms #2 penalty"),
        ("penalty = 7", "penality = 7", "penality"),
        ('label = "click"', 'label = "click"\ntime_zone = "Mars"', "no time zone"),
        ('"click"', "click", "line 2"),
    ],
)
def test_a_bad_edit_is_named(tmp_path, old, new, message):
    with pytest.raises(OptionError, match=message):
        read(tmp_path, RECIPE.replace(old, new))
