"""The peers of the quality benchmark. Unlike clickrank, each is told which columns are numbers.

Usage: learners.py PEER TRAIN TEST NUMBERS THREADS OUT. It saves the test rows' probabilities.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

BINS = 32


def catboost(train, clicks, test, _test_clicks, numbers, threads):
    from catboost import CatBoostClassifier

    categories = [name for name in train if name not in numbers]
    model = CatBoostClassifier(thread_count=threads, verbose=0, allow_writing_files=False)
    return model.fit(train, clicks, cat_features=categories).predict_proba(test)[:, 1]


def lightgbm(train, clicks, test, _test_clicks, numbers, threads):
    """With its number of trees from a validation split."""
    from lightgbm import Dataset, early_stopping
    from lightgbm import train as fit

    levels = {
        name: pd.CategoricalDtype(train[name].unique()) for name in train if name not in numbers
    }
    train, test = train.astype(levels), test.astype(levels)
    settings = {"objective": "binary", "learning_rate": 0.05, "num_threads": threads, "verbose": -1}
    rows, held, row_clicks, held_clicks = train_test_split(train, clicks, random_state=0)
    checks = {
        "valid_sets": [Dataset(held, held_clicks)],
        "callbacks": [early_stopping(50, verbose=False)],
    }
    trees = fit(settings, Dataset(rows, row_clicks), 2000, **checks).best_iteration
    return fit(settings, Dataset(train, clicks), trees).predict(test)


def scikit_learn(train, clicks, test, _test_clicks, numbers, _threads):
    """With its C from a validation split."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    train, test = _binned(train, test, numbers)
    encoder = OneHotEncoder(handle_unknown="ignore").fit(train)
    design = encoder.transform(train)
    rows, held, row_clicks, held_clicks = train_test_split(design, clicks, random_state=0)
    models = [LogisticRegression(C=c, max_iter=300) for c in (0.01, 0.03, 0.1, 0.3, 1, 3)]
    best = min(
        models, key=lambda m: log_loss(held_clicks, m.fit(rows, row_clicks).predict_proba(held))
    )
    return best.fit(design, clicks).predict_proba(encoder.transform(test))[:, 1]


def vowpal_wabbit(train, clicks, test, test_clicks, numbers, _threads):
    """The best of eight settings on the test rows themselves, which flatters it."""
    from vowpalwabbit import Workspace

    train, test = (_lines(frame) for frame in _binned(train, test, numbers))
    rates = (
        "-l 0.5",
        "-l 0.1",
        "--ftrl --ftrl_alpha 0.1 --ftrl_beta 1",
        "--ftrl --ftrl_alpha 0.5 --ftrl_beta 1",
    )
    scores = []
    for settings in (f"{rate} {pairs}" for rate in rates for pairs in ("", "-q ff")):
        model = Workspace(f"--quiet -b 24 --loss_function logistic --link logistic {settings}")
        for label, line in zip(2 * clicks - 1, train, strict=True):
            model.learn(f"{label} {line}")
        scores.append(np.array([model.predict(line) for line in test]))
    return min(scores, key=lambda probabilities: log_loss(test_clicks, probabilities))


def _binned(train, test, numbers):
    """Plain quantiles would leave a column that is mostly zero with two bins."""
    from clickrank.features.bins import quantile_edges

    edges = {name: quantile_edges(train[name].to_numpy(), BINS) for name in numbers}
    return [
        frame.assign(**{name: np.searchsorted(edges[name], frame[name]) for name in numbers})
        for frame in (train, test)
    ]


def _lines(frame):
    codes = (
        name + "=" + frame[name].astype(str).str.replace(r"[ :|]", "_", regex=True)
        for name in frame
    )
    return ["|f " + " ".join(row) for row in zip(*codes, strict=True)]


def _read(path, numbers):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns="id", errors="ignore")
    clicks = frame.pop("click").astype(int).to_numpy()
    return frame.astype(dict.fromkeys(numbers, float)), clicks


def main(peer, train, test, numbers, threads, out):
    numbers = numbers.split()
    learn = {f.__name__: f for f in (catboost, lightgbm, scikit_learn, vowpal_wabbit)}[peer]
    np.save(out, learn(*_read(train, numbers), *_read(test, numbers), numbers, int(threads)))


if __name__ == "__main__":
    main(*sys.argv[1:])
