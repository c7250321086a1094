"""Click logs in; calibrated click probabilities and ranked ads out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clickrank.errors import ClickrankError
    from clickrank.estimator import ClickClassifier
    from clickrank.serving.predictor import Predictor, load

__all__ = ["ClickClassifier", "ClickrankError", "Predictor", "load"]

_HOMES = {
    "ClickClassifier": "clickrank.estimator",
    "ClickrankError": "clickrank.errors",
    "Predictor": "clickrank.serving.predictor",
    "load": "clickrank.serving.predictor",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without scikit-learn or numba."""
    if name not in _HOMES:
        raise AttributeError(f"module 'clickrank' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
