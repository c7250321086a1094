"""A version's folder: writing one, and loading one that proves whole."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from clickrank.compiled import Array
from clickrank.features.recipe import Recipe
from clickrank.features.recipe_file import to_toml
from clickrank.machine import side_by_side
from clickrank.model.embedding import ENTRY, Blend, Embedding
from clickrank.model.manifest import FORMAT_VERSION, Manifest, damaged, seal, verify
from clickrank.model.model import Model
from clickrank.model.probes import make_probes, probes_agree
from clickrank.model.scoring import SLOT

WEIGHTS = "weights.npy"
SKETCH = "sketch.npy"
VECTORS, VECTOR_KEYS = "vectors.npy", "vector_keys.npy"
RECIPE = "recipe.toml"
CHECKED_AT_ONCE = 1 << 18


def write_model(folder: Path, model: Model, *writers: Callable[[], object]) -> None:
    """Write the model, and whatever else the `writers` put in the folder, and seal all of it."""
    side_by_side(partial(np.save, folder / WEIGHTS, model.table), *writers)
    np.save(folder / SKETCH, model.sketch)
    (folder / RECIPE).write_text(to_toml(model.recipe), encoding="utf-8")
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        version=model.version,
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        recipe=model.recipe.model_dump(mode="json", exclude_none=True),
        features=int(np.count_nonzero(model.table["key"])) + len(model.slopes),
        intercept=model.intercept,
        slopes=model.slopes.tolist(),
        unseen=model.unseen.tolist(),
        probes=make_probes(model),
        card=model.card,
    )
    if model.embedding:
        np.save(folder / VECTORS, model.embedding.vectors)
        np.save(folder / VECTOR_KEYS, model.embedding.entries)
        manifest["low_rank"] = model.embedding.numbers()
    seal(folder, manifest)


def load_model(folder: Path) -> Model:
    """Verify checksums, map the weights into memory and replay the probes."""
    manifest = verify(folder)
    try:
        model = Model(
            recipe=Recipe.model_validate(manifest["recipe"]),
            intercept=float(manifest["intercept"]),
            slopes=np.array(manifest["slopes"], float),
            unseen=np.array(manifest["unseen"], float),
            table=_mapped(folder / WEIGHTS),
            embedding=_load_embedding(folder, manifest),
            version=manifest["version"],
            card=manifest["card"],
            sketch=np.load(folder / SKETCH),
        )
        if not (_is_sound(model) and _has_sound_vectors(model)):
            raise ValueError("its arrays do not fit its recipe")
        if not probes_agree(model, manifest["probes"]):
            raise ValueError("its probe rows score differently here")
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder.name, str(error).splitlines()[0]) from None
    return model


def _load_embedding(folder: Path, manifest: Manifest) -> Embedding | None:
    if not (numbers := manifest.get("low_rank")):
        return None
    numbers = numbers | {"blend": Blend(**numbers["blend"])}
    return Embedding(_mapped(folder / VECTOR_KEYS), _mapped(folder / VECTORS), **numbers)


def _mapped(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="r"))


def _has_sound_vectors(model: Model) -> bool:
    term, embedding = model.recipe.low_rank, model.embedding
    if not term or not embedding:
        return not term and not embedding
    entries, vectors = embedding.entries, embedding.vectors
    return (
        entries.dtype == ENTRY
        and vectors.dtype == np.float32
        and vectors.shape == (*entries.shape, 1 + term.rank)
        and len(entries) >= len(term.factors)
        and bool(np.isfinite(vectors).all())
    )


def _is_sound(model: Model) -> bool:
    """Kernels check no bounds, and a search of a table with no empty slot would never end."""
    table = model.table
    if table.dtype != SLOT or table.ndim != 1:
        return False
    blocks = [table[at : at + CHECKED_AT_ONCE] for at in range(0, len(table), CHECKED_AT_ONCE)]
    return (
        model.slopes.shape == (len(model.encoder.linear),)
        and model.unseen.shape == (len(model.recipe.terms),)
        and bool(np.isfinite([model.intercept, *model.slopes, *model.unseen]).all())
        and any(not block["key"].all() for block in blocks)
        and all(np.isfinite(block["weight"]).all() for block in blocks)
    )
