"""Which arm of a trial answers a request.

The arm depends on the trial's id and the request alone, so all workers and replicas agree.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from clickrank.columns import canonical
from clickrank.compiled import Array, kernel
from clickrank.features.hashing import category_code
from clickrank.features.marks import has_too_many_marks
from clickrank.features.records import terminated
from clickrank.serving.requests import BatchRequest
from clickrank.serving.rows import Answer
from clickrank.serving.runtime import ModelRuntime
from clickrank.store.trial import Arm, Trial
from clickrank.values.categories import normal_form

Features = Mapping[str, bytes]
HASHES = 2**64


class Draw(NamedTuple):
    arm: Arm
    unit: str | None
    """A hash of the value that decided, in hex."""


class Split:
    """A trial with the runtimes of its arms. Without the trial arm's, nothing is compared."""

    def __init__(self, trial: Trial, live: ModelRuntime, tried: ModelRuntime | None) -> None:
        self.trial, self._has_both = trial, tried is not None
        self._seed = xxhash.xxh3_64_intdigest(trial.id.encode())
        self.runtimes: dict[Arm, ModelRuntime] = {
            "live": _knowing(live, trial.by),
            "trial": _knowing(tried or live, trial.by),
        }
        _unit(b"warm")

    def draw(self, features: Features) -> Draw | None:
        """None for a request that is not compared, which the live arm answers."""
        trial = self.trial
        if not self._has_both:
            return None
        if trial.by is None:
            unit, point = None, random.random()
        elif unit := _unit(_value(features, trial.by)):
            point = xxhash.xxh3_64_intdigest(unit.encode(), self._seed) / HASHES
        else:
            return None
        return Draw("trial" if point < trial.share else "live", unit)

    def arms(self, rows: Sequence[Features]) -> list[Arm]:
        """Each row's arm, or only one if no field decides, since a request is then drawn whole."""
        deciding = rows if rows and self.trial.by else [{}]
        return [arm_of(self.draw(row)) for row in deciding]

    def predict_mixed(self, request: BatchRequest, now: float, arms: list[Arm]) -> Answer:
        """Each row's probability by its own arm. Both read all rows, so errors keep their place."""
        answers = {arm: each.predict_batch(request, now) for arm, each in self.runtimes.items()}
        live, tried = answers["live"], answers["trial"]
        is_tried = [arm == "trial" for arm in arms]
        probabilities = np.where(is_tried, tried.probabilities, live.probabilities)
        reply = tried.reply | live.reply
        reply["probabilities"] = probabilities.tolist()
        reply["model_versions"] = [answers[arm].reply["model_version"] for arm in arms]
        return live._replace(reply=reply, probabilities=probabilities)


def arm_of(draw: Draw | None) -> Arm:
    return draw.arm if draw else "live"


def _knowing(runtime: ModelRuntime, field: str | None) -> ModelRuntime:
    """One that takes this field as it does a column of the training files: without remark."""
    model = runtime.model
    if field is None or canonical(field) in map(canonical, model.card["columns"]):
        return runtime
    card = model.card.copy()
    card["columns"] = [*card["columns"], field]
    knowing = ModelRuntime(replace(model, card=card), runtime.ads)
    knowing.warm_up()
    return knowing


def _value(features: Features, field: str) -> bytes:
    if field in features:
        return features[field]
    wanted = canonical(field)
    return next((value for name, value in features.items() if canonical(name) == wanted), b"")


def _unit(value: bytes) -> str | None:
    """The value's code as a category, in hex. None if it is blank, or is about to be refused."""
    if has_too_many_marks(value):
        return None
    code = _code(terminated(normal_form(value.decode()).encode(), 1))
    return f"{code:016x}" if code else None


@kernel
def _code(text: Array) -> np.uint64:
    return category_code(text, 0, len(text) - 1)
