"""From a trained model to a published version, live if it has earned that."""

from clickrank.store import Store
from clickrank.training.train import Trained

OVERTAKEN = "the live version changed in the meantime. Run again, to be judged against that one"


def publish(trained: Trained, store: Store, expected_live: str | None, promote: bool) -> bool:
    """Add the version to the store, and return whether it went live.

    `expected_live` is the version that was live when the work began. A store's first version goes
    live unasked. Any other must have passed the gate, and replaces only the version that it was
    judged against, so that a rollback or another trainer's promotion in the meantime stands.
    """
    version, verdict = trained.model.version, trained.verdict
    store.publish(version, trained.write)
    has_earned = expected_live is None or (promote and verdict is not None and verdict.passed)
    return has_earned and store.promote_if(version, expected_live)
