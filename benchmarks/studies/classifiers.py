"""The default classifiers on real data, by held-out log loss.

    Rscript benchmarks/studies/class_sets.R FOLDER
    python -m benchmarks.studies.classifiers FOLDER [first|second|all] [model ...]

Each set is split into three folds within its classes. The peers are scikit-learn's defaults on
standardised columns, with a logistic regression beside MARS; their losses are kept in FOLDER. The
defaults were chosen on the `first` sets, and the `second`, every third, were held back.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nlreg as nl

FOLDS, MODELS = 3, ("nnet", "svm", "knn", "mars")
# From training rows and new rows to a column of probabilities for each class, in sorted order.
Classifier = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]


def shares(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    return np.tile(train["y"].value_counts(normalize=True).sort_index(), (len(test), 1))


def ours(name: str, train: pd.DataFrame, test: pd.DataFrame, **options: Any) -> np.ndarray:
    chances = getattr(nl, name)("y ~ .", train, **options).predict(test)
    if chances.ndim == 1:
        return np.column_stack([1 - chances, chances])
    return chances[sorted(chances)].to_numpy()


def peer(name: str, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """No probability is under half a row's share, or five neighbours' loss would be infinite."""
    from sklearn import calibration, linear_model, neighbors, neural_network, preprocessing, svm

    model = {
        "nnet": neural_network.MLPClassifier(random_state=0),
        "svm": calibration.CalibratedClassifierCV(svm.SVC(), ensemble=False),
        "knn": neighbors.KNeighborsClassifier(),
        "mars": linear_model.LogisticRegression(),
    }[name]
    x = pd.get_dummies(pd.concat([train, test]).drop(columns="y"), dtype=float).to_numpy()
    x = preprocessing.StandardScaler().fit(x[: len(train)]).transform(x)
    chances = model.fit(x[: len(train)], train["y"]).predict_proba(x[len(train) :])
    chances = chances.clip(0.5 / len(train))
    return chances / chances.sum(axis=1, keepdims=True)


def log_loss(classifier: Classifier, data: pd.DataFrame) -> float:
    """A held-out row is left out if it has a level that its training rows lack."""
    folds, losses = data.groupby("y").cumcount() % FOLDS, []
    for fold in range(FOLDS):
        train, test = data[folds != fold], data[folds == fold]
        for name in data.select_dtypes(exclude="number"):
            test = test[test[name].isin(train[name])]
        with warnings.catch_warnings(action="ignore"):
            chances = classifier(train, test)
        own = np.searchsorted(np.unique(train["y"]), test["y"])
        losses.append(-np.log(chances[np.arange(len(test)), own]))
    return float(np.concatenate(losses).mean())


def data_sets(folder: Path, part: str) -> dict[str, pd.DataFrame]:
    paths = enumerate(sorted(folder.glob("*.csv")))
    chosen = (path for at, path in paths if part in ("all", "second" if at % 3 == 2 else "first"))
    return {path.stem: pd.read_csv(path) for path in chosen}


def main(folder: str, part: str = "all", *models: str) -> None:
    models, cache, rows = models or MODELS, Path(folder, "peers.json"), {}
    peers = json.loads(cache.read_text()) if cache.exists() else {}
    for name, data in data_sets(Path(folder), part).items():
        row = {
            "rarest": data["y"].value_counts().min() / len(data),
            "shares": log_loss(shares, data),
        }
        for model in models:
            if (key := f"{name} {model}") not in peers:
                peers[key] = log_loss(partial(peer, model), data)
                cache.write_text(json.dumps(peers))
            row[model], row[f"{model} peer"] = log_loss(partial(ours, model), data), peers[key]
        rows[name] = row
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string())
    for model in models:
        to_peer, to_shares = table[model] / table[f"{model} peer"], table[model] / table["shares"]
        print(
            f"{model}: median {table[model].median():.3f}, the peer's "
            f"{table[f'{model} peer'].median():.3f}; median ratio {to_peer.median():.3f}, lower on "
            f"{(to_peer < 1).sum()} of {len(table)}; at worst {to_shares.max():.3f} times the "
            f"shares' ({to_shares.idxmax()})"
        )
    print(f"{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
