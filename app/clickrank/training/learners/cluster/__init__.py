"""Training on a Dask cluster. The rows stay on the workers; only weights and sums travel.

Every task can be computed again from the files, which is how Dask survives a lost worker.
"""

from importlib.util import find_spec

from clickrank.errors import OptionError
from clickrank.training.learners.learner import Learner
from clickrank.training.plan import Plan
from clickrank.training.progress import Progress


def check_installed() -> None:
    if not find_spec("distributed"):
        raise OptionError("--cluster needs Dask: install clickrank with its extra, [cluster].")


def cluster_learner(plan: Plan, progress: Progress) -> Learner:
    from clickrank.training.learners.cluster.driver import ClusterLearner  # Imports Dask.

    return ClusterLearner(plan, progress)
