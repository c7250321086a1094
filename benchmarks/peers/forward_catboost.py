"""CatBoost for the forward benchmark, with the features that a careful user would give it.

Usage: forward_catboost.py TASK, where TASK is JSON. It saves the test rows' probabilities.
"""

import json
import sys

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, Pool


def features(frame, task):
    """The time becomes an hour and a weekday, and `published` an age. Texts become words."""
    unused = [task["label"], task["impressions"], *frame.filter(regex="^_clickrank_")]
    frame = frame.drop(columns=unused, errors="ignore")
    numbers = {name: pd.to_numeric(frame[name], errors="coerce") for name in task["numbers"]}
    if "time" in frame:
        time = pd.to_datetime(frame.pop("time"))
        numbers |= {"hour": time.dt.hour, "weekday": time.dt.weekday}
        if "published" in frame:
            numbers["hours_old"] = (
                time - pd.to_datetime(frame.pop("published"))
            ).dt.total_seconds() / 3600
    texts = {name: frame[name].str.replace("|", " ").str.lower() for name in task["texts"]}
    frame = frame.assign(**numbers, **texts)
    categories = [name for name in frame if name not in {*numbers, *texts}]
    return frame, {"cat_features": categories, "text_features": list(texts)}


def training_pool(frame, task):
    """An aggregated row becomes a click and a non-click, each weighted by its count."""
    rows, kinds = features(frame, task)
    clicks = frame[task["label"]].astype(int).to_numpy()
    if not task["impressions"]:
        return Pool(rows, clicks, **kinds)
    misses = frame[task["impressions"]].astype(int).to_numpy() - clicks
    labels, weights = np.repeat([1, 0], len(rows)), np.concatenate([clicks, misses])
    return Pool(pd.concat([rows, rows]), labels, weight=weights, **kinds)


def main(task):
    train, test = (
        pd.read_csv(task[part], dtype=str, keep_default_na=False) for part in ("train", "test")
    )
    model = CatBoostClassifier(
        iterations=task["iterations"],
        thread_count=task["threads"],
        verbose=0,
        allow_writing_files=False,
    )
    rows, kinds = features(test, task)
    model.fit(training_pool(train, task))
    np.save(task["out"], model.predict_proba(Pool(rows, **kinds))[:, 1])


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
