"""What is published of a trained model."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from clickrank.model.files import write_model
from clickrank.model.ledger import write_ledger
from clickrank.model.model import Model
from clickrank.training.validation.gate import Verdict


@dataclass(frozen=True)
class Candidate:
    """A model that may become a version. It holds none of the rows."""

    model: Model
    ledger: pa.Table
    verdict: Verdict | None
    """None without the gate, or a live version to beat."""

    def write(self, folder: Path) -> None:
        write_model(folder, self.model, partial(write_ledger, folder, self.ledger))
