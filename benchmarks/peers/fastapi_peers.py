"""FastAPI services as people write them, around scikit-learn and around Vowpal Wabbit.

Each is a factory for uvicorn, and reads the file that the variable PEER_MODEL names. PEER_FEATURES
is `plain` or `crossed`.
"""

import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path

import crossed
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

Features = dict[str, str | float]
Score = Callable[[Features, list[Features]], Sequence[float]]


class Candidate(BaseModel):
    id: str
    features: Features


class Rank(BaseModel):
    context: Features
    candidates: list[Candidate]
    top_k: int


class Predict(BaseModel):
    features: Features


def with_scikit_learn() -> FastAPI:
    from hashed import probabilities, tokens

    model = pickle.loads(Path(os.environ["PEER_MODEL"]).read_bytes())

    def score(context: Features, ads: list[Features]) -> Sequence[float]:
        shared = tokens(context)
        return probabilities(model, [shared + tokens(ad) for ad in ads])

    def score_crossed(context: Features, ads: list[Features]) -> Sequence[float]:
        return probabilities(model, crossed.rows(context, ads))

    return _service(score, score_crossed)


def with_vowpal_wabbit() -> FastAPI:
    from vowpalwabbit import Workspace

    model = Workspace(arg_list=["-i", os.environ["PEER_MODEL"], "-t", "--quiet"])

    def score(context: Features, ads: list[Features]) -> Sequence[float]:
        shared = " ".join([f"{name}={value}" for name, value in context.items()])
        lines = (" ".join([f"{name}={value}" for name, value in ad.items()]) for ad in ads)
        return [model.predict(f"| {shared} {line}") for line in lines]

    def score_crossed(context: Features, ads: list[Features]) -> Sequence[float]:
        return [model.predict(line) for line in crossed.wabbit_lines(context, ads)]

    return _service(score, score_crossed)


def _service(score_plain: Score, score_crossed: Score) -> FastAPI:
    app, is_crossed = FastAPI(), os.environ["PEER_FEATURES"] == "crossed"
    score = score_crossed if is_crossed else score_plain

    @app.post("/rank")
    async def rank(body: Rank) -> dict[str, list[dict[str, str | float]]]:
        scores = np.asarray(score(body.context, [ad.features for ad in body.candidates]))
        best = np.argsort(-scores, kind="stable")[: body.top_k].tolist()
        return {"ranked": [{"id": body.candidates[at].id, "score": scores[at]} for at in best]}

    @app.post("/predict")
    async def predict(body: Predict) -> dict[str, float]:
        return {"probability": score(body.features, [body.features if is_crossed else {}])[0]}

    @app.get("/ready")
    async def ready() -> None:
        pass

    return app
