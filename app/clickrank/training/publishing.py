"""From a trained model to a published version, live if it has earned that."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from clickrank.model.files import write_model
from clickrank.model.ledger import write_ledger
from clickrank.model.model import Model
from clickrank.store import Store
from clickrank.store.trial import Arm
from clickrank.training.train import Trained
from clickrank.training.validation.gate import Verdict

OVERTAKEN = (
    "the live version changed in the meantime, or a trial is running. Run again, to be judged "
    "against the live one, once `clickrank versions` shows no trial"
)


@dataclass(frozen=True)
class Candidate:
    """What is published of a trained model. It holds none of the rows."""

    model: Model
    ledger: pa.Table
    verdict: Verdict | None = None

    def write(self, folder: Path) -> None:
        write_ledger(folder, self.ledger)
        write_model(folder, self.model)


def publish(
    trained: Trained | Candidate,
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
    version, verdict = trained.model.version, trained.verdict
    store.publish(version, trained.write)
    has_earned = expected_live is None or (promote and verdict is not None and verdict.passed)
    return has_earned and store.promote_if(version, expected_live, arm)
