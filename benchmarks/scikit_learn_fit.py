"""The scikit-learn peer of the training benchmark: pandas, OneHotEncoder, LogisticRegression.

Usage: scikit_learn_fit.py TRAIN TEST RECIPE MODEL SETTINGS. Numbers are cut where the clickrank
RECIPE cuts them, so that both fit the same features. SETTINGS is JSON for LogisticRegression.
"""

import json
import pickle
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder


def read(path: str, recipe: dict) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_csv(path, engine="pyarrow")
    for field in recipe["fields"]:
        for edges in field.get("bins", {}).values():
            numbers = frame[field["name"]].to_numpy(float)
            frame[field["name"]] = np.where(np.isnan(numbers), -1, np.digitize(numbers, edges))
    labels = frame.pop(recipe["label"]).to_numpy()
    return frame, labels


def coded(frame: pd.DataFrame, levels: dict[str, pd.Index]) -> np.ndarray:
    return np.column_stack([levels[name].get_indexer(frame[name]) for name in frame])


def main(train: str, test: str, recipe_file: str, model_file: str, settings: str) -> None:
    recipe = tomllib.loads(Path(recipe_file).read_text())
    frame, labels = read(train, recipe)
    # OneHotEncoder is four times as quick on pandas' codes as on the strings themselves.
    levels = {}
    for name in frame:
        frame[name], levels[name] = pd.factorize(frame[name])
    encoder = OneHotEncoder(handle_unknown="ignore", dtype=np.float32)
    features = encoder.fit_transform(frame.to_numpy())
    del frame
    model = LogisticRegression(**json.loads(settings)).fit(features, labels)
    Path(model_file).write_bytes(pickle.dumps((levels, encoder, model)))

    finished = time.monotonic()
    penalty = np.square(model.coef_, dtype=float).sum() / model.C / 2
    objective = log_loss(labels, model.predict_proba(features)) + penalty / len(labels)
    del features
    frame, labels = read(test, recipe)
    test_loss = log_loss(labels, model.predict_proba(encoder.transform(coded(frame, levels))))
    checking = time.monotonic() - finished
    print(json.dumps({"objective": objective, "log_loss": test_loss, "checking_seconds": checking}))


if __name__ == "__main__":
    main(*sys.argv[1:])
