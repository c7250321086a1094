"""What a user may ask of the trainer."""

import math
from dataclasses import dataclass, field

from clickrank.columns import Kind
from clickrank.errors import OptionError
from clickrank.evaluation.scores import check_negative_rate
from clickrank.features.recipe import Recipe
from clickrank.machine import memory
from clickrank.solvers import Settings
from clickrank.solvers.settings import STOCHASTIC

DEFAULT_MEMORY = 2e9
FEWEST_FEATURES = 10
LARGEST_PENALTY = 1e30
KIND_OPTIONS = {
    Kind.CATEGORY: "--categorical",
    Kind.NUMBER: "--numeric",
    Kind.TEXT: "--text",
    Kind.LIST: "--list",
    Kind.VECTOR: "--vector",
}


@dataclass(frozen=True)
class Declared:
    """What the user says of the columns. The rest is inferred."""

    label: str | None = None
    ad_id: str | None = None
    time: str | None = None
    position: str | None = None
    time_zone: str | None = None
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    crosses: tuple[str, ...] = ()
    """Each like `site:ad_id`."""
    text: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    vectors: tuple[str, ...] = ()
    lenient: frozenset[str] = field(default=frozenset(), kw_only=True)
    """Numbers among which text is a missing value."""

    @property
    def kinds(self) -> list[tuple[str, Kind, str]]:
        """Each column whose kind is stated, that kind, and the option that states it."""
        named = (self.categorical, self.numeric, self.text, self.lists, self.vectors)
        options = zip(named, KIND_OPTIONS.items(), strict=True)
        return [(name, kind, option) for names, (kind, option) in options for name in names]


@dataclass(frozen=True)
class Options:
    declared: Declared = Declared()
    recipe: Recipe | None = None
    search: bool = True
    plain: bool = False
    impressions: str | None = None
    weight: str | None = None
    negative_rate: float = 1.0
    settings: Settings = Settings()  # noqa: RUF009
    l2: float | None = None
    l1: float = 0.0
    max_features: int | None = None
    memory: float | None = None
    """Bytes to plan for."""
    resume: bool = False
    known_new: bool = False
    """The caller knows that no row has been learnt, so resuming does not look for such rows."""
    half_life: float = 7.0
    """Days of log time in which old evidence loses half its weight; 0 for never."""
    gate: bool = False
    """Compare the new model with the live one."""
    max_shift: float = 0.25
    """The gate lets the click rate change by a factor of up to one plus this, either way."""
    cluster: str | None = None

    @property
    def memory_budget(self) -> float:
        return self.memory or min(DEFAULT_MEMORY, memory() / 2)

    @property
    def intercept_shift(self) -> float:
        """From the log-odds of a log that kept only some non-clicks to those of the full log."""
        return math.log(self.negative_rate)

    def check(self) -> None:
        """Refuse what makes no sense, before any file is read."""
        self.settings.check(l1=bool(self.l1))
        for option, value in (("--l2", self.l2), ("--l1", self.l1)):
            if value is not None and not 0 <= value <= LARGEST_PENALTY:
                raise OptionError(f"{option} is {value}: give a number from 0 to 1e30.")
        check_negative_rate(self.negative_rate)
        if not self.half_life >= 0:
            raise OptionError(f"--half-life is {self.half_life}: give days, or 0 for no fading.")
        if not self.max_shift >= 0:
            raise OptionError(f"--max-shift is {self.max_shift}: give 0 or more, like 0.25.")
        if self.memory is not None and not 0 < self.memory < math.inf:
            raise OptionError("--memory must be a number of gigabytes above 0.")
        if self.max_features is not None and self.max_features < FEWEST_FEATURES:
            raise OptionError(f"--max-features is {self.max_features}: give 10 or more.")
        self._check_conflicts()

    def _check_conflicts(self) -> None:
        if self.resume and (self.recipe or self.plain or self.cluster or self._declares):
            raise OptionError(
                "--resume keeps the live version's recipe, on one machine: leave out --recipe, "
                "--plain, --cluster and the options that declare columns, or train afresh."
            )
        if self.recipe and (self._declares or (self.plain and not self.recipe.plain)):
            raise OptionError(
                "--recipe settles the columns and terms: edit that file, and leave out --plain "
                "and the options that declare columns."
            )
        if self.cluster and self.settings.solver in STOCHASTIC:
            raise OptionError(
                f"The solver {self.settings.solver} learns row after row, so it cannot be "
                "distributed: leave out --cluster, or use --solver auto or lbfgs."
            )
        if self.plain and self.max_features:
            raise OptionError("--plain keeps every level of a category: leave out --max-features.")

    @property
    def _declares(self) -> bool:
        """Whether more is declared than the roles, which may be repeated beside a recipe."""
        declared = self.declared
        return any((declared.kinds, declared.ignore, declared.crosses))
