"""The model that two peers serve: scikit-learn's feature hasher and a logistic regression.

python hashed.py LOG.csv MODEL.pickle
"""

import csv
import pickle
import sys
from pathlib import Path

from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

HASHER = FeatureHasher(2**22, input_type="string", alternate_sign=False)


def tokens(features: dict[str, str | float]) -> list[str]:
    return [f"{name}={value}" for name, value in features.items()]


def probabilities(model: SGDClassifier, rows: list[list[str]]):
    return model.predict_proba(HASHER.transform(rows))[:, 1]


def fit(log: Path, model_path: Path) -> None:
    with log.open() as file:
        rows = list(csv.DictReader(file))
    clicks = [int(row.pop("click")) for row in rows]
    model = SGDClassifier("log_loss", max_iter=3, tol=None, random_state=0)
    model_path.write_bytes(pickle.dumps(model.fit(HASHER.transform(map(tokens, rows)), clicks)))


if __name__ == "__main__":
    fit(*map(Path, sys.argv[1:]))
