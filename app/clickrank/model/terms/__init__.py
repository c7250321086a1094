"""What each kind of term adds to the log-odds. A new kind is one file here, listed in `KINDS`."""

from clickrank.model.terms.base import Adder, Parameters, TermKind
from clickrank.model.terms.lookups import Lookups
from clickrank.model.terms.low_rank import LowRank
from clickrank.model.terms.slopes import Slopes

KINDS: tuple[type[TermKind], ...] = (Lookups, Slopes, LowRank)

__all__ = ["KINDS", "Adder", "Parameters", "TermKind"]
