"""The model that two peers serve: scikit-learn's feature hasher and a logistic regression.

python hashed.py LOG.jsonl MODEL.pickle plain|crossed
"""

import json
import pickle
import sys
from pathlib import Path

import crossed
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

HASHER = FeatureHasher(2**22, input_type="string", alternate_sign=False)


def tokens(features: dict[str, str | float]) -> list[str]:
    return [f"{name}={value}" for name, value in features.items()]


def probabilities(model: SGDClassifier, rows: list[list[str]]):
    return model.predict_proba(HASHER.transform(rows))[:, 1]


def fit(log: Path, model_path: Path, is_crossed: bool) -> None:
    records = list(map(json.loads, log.read_text().splitlines()))
    clicks = [record.pop("click") for record in records]
    rows = (crossed.rows(each, [each])[0] if is_crossed else tokens(each) for each in records)
    model = SGDClassifier("log_loss", max_iter=3, tol=None, random_state=0)
    model_path.write_bytes(pickle.dumps(model.fit(HASHER.transform(rows), clicks)))


if __name__ == "__main__":
    fit(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "crossed")
