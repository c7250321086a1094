"""From a trained model to a published version, live if it has earned that."""

from clickrank.store import Store
from clickrank.store.trial import Arm
from clickrank.training.candidate import Candidate

OVERTAKEN = (
    "the live version changed in the meantime, or a trial is running. Run again, to be judged "
    "against the live one, once `clickrank versions` shows no trial"
)


def publish(
    candidate: Candidate,
    store: Store,
    expected_live: str | None,
    promote: bool,
    arm: Arm | None = None,
) -> bool:
    """Add the version to the store, and return whether it went live.

    `expected_live` is the version that was live when the work began. A store's first version goes
    live unasked. Any other must have passed the gate, and replaces only the version that it was
    judged against, so that a rollback or another trainer's promotion in the meantime stands.
    During a trial only the next version of an `arm` is promoted: another model in the live arm
    would change what the trial is compared with.
    """
    version, verdict = candidate.model.version, candidate.verdict
    store.publish(version, candidate.write)
    has_earned = expected_live is None or (promote and verdict is not None and verdict.passed)
    return has_earned and store.promote_if(version, expected_live, arm)
