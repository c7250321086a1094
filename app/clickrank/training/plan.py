"""Everything that is decided from a sample, before the whole log is read."""

from dataclasses import dataclass, replace

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError, OptionError
from clickrank.features.encoder import Encoder
from clickrank.features.recipe import LowRankTerm, Recipe, Term, checked_recipe
from clickrank.logs import Batch, Log, Outcome, ReadSchema, find_impressions, find_label
from clickrank.model.batches import wanted
from clickrank.training.curves import total_penalties
from clickrank.training.options import Options
from clickrank.training.position import with_position
from clickrank.training.progress import Progress
from clickrank.training.schema.inference import Inference, with_codes_as_categories
from clickrank.training.schema.roles import assign_roles, column, guessed_numbers, spelling_of
from clickrank.training.search import search
from clickrank.training.search.sample import keys_a_row, rows_to_read
from clickrank.training.validation.holdout import (
    Holdout,
    Order,
    choose_holdout,
    has_both_outcomes,
    times_of,
)

ROWS_TO_INFER_FROM, FEWEST_SAMPLED = 100_000, 2000
ROWS_SHARE_OF_MEMORY, SAMPLE_SHARE_OF_MEMORY = 0.4, 0.05
BYTES_PER_KEY, BYTES_PER_ROW, BYTES_PER_FEATURE = 4, 32, 500
WIDE_ROW_BYTES = 500
QUICK_KEYS = 5_000_000
UNLIMITED = 2**31


@dataclass(frozen=True)
class Plan:
    options: Options
    recipe: Recipe
    outcome: Outcome
    guessed_numbers: frozenset[str]
    holdout: Holdout
    rows: int
    """An estimate."""
    affordable_rows: int
    """The most that a sample or a hold-out may keep in memory."""
    times: Array | None
    """Of a sample of the rows to resume with."""
    fits_in_memory: bool
    clumped: bool
    found_signal: bool | None
    """None without a search."""
    low_rank: LowRankTerm | None = None
    """The term that a given recipe has. `recipe` is without it."""

    @property
    def schema(self) -> ReadSchema:
        return replace(wanted(self.recipe, self.outcome), tentative=self.guessed_numbers)

    @property
    def feature_limit(self) -> int:
        affordable = max(int(self.options.memory_budget / BYTES_PER_FEATURE), 1000)
        return UNLIMITED if self.recipe.plain else self.options.max_features or affordable

    @property
    def fits_quickly(self) -> bool:
        """Whether a fit, once the log is read, takes one core for a moment."""
        is_small = self.rows * len(self.recipe.terms) <= QUICK_KEYS
        return self.streamed or (is_small and self.options.settings.solver == "auto")

    @property
    def shuffled(self) -> bool:
        return self.streamed and self.clumped

    @property
    def streamed(self) -> bool:
        """One pass of FTRL, rather than a solver that goes over the rows many times."""
        settings = self.options.settings
        if Encoder(self.recipe).linear or settings.iterations or self.options.cluster:
            return False
        return settings.solver == "ftrl" or (settings.solver == "auto" and not self.fits_in_memory)


def make_plan(log: Log, options: Options, progress: Progress) -> Plan:
    searching = options.search and not (options.plain or options.recipe)
    size = rows_to_read(len(log.columns))
    size = size if searching else min(size, ROWS_TO_INFER_FROM)
    affordable = _rows_that_fit(log, options)
    size = min(size, affordable)
    is_whole = log.estimated_rows <= size
    outcome = _outcome(log, options)
    options = replace(options, impressions=outcome.impressions)
    if options.resume and options.recipe:
        options = replace(options, recipe=with_position(options.recipe, log, outcome))
    recipe, sample, declared = _first_recipe(log, outcome, options, size)
    order = Order.of(sample, recipe)
    if not is_whole and (order.clumped or not has_both_outcomes(sample.clicks, sample.trials)):
        progress.say("The log is sorted or its clicks are rare, so it is read once for a sample.")
        recipe, sample, declared = _first_recipe(log, outcome, options, size, thorough=True)
    if is_whole:
        totals = len(sample), sample.clicks.sum(), sample.trials.sum()
        check_outcomes(log, outcome, *totals, resuming=options.resume)
    if not options.resume:
        _check_fields(log, recipe)
    rows = len(sample) if is_whole else max(log.estimated_rows, len(sample) + 1)
    in_order = options.settings.solver == "ftrl" and not (order.clumped or recipe.plain)
    holdout = choose_holdout(
        sample, recipe, rows, order, in_order, options.settings.seed, affordable
    )
    found_signal, row_bytes = None, _row_bytes(recipe, sample)
    if searching:
        progress.say("Searching for bins, crosses and penalties.")
        found = search(recipe, sample.take(~holdout.mask(sample)), declared, options.settings.seed)
        row_bytes = _row_bytes(found.recipe, sample)
        recipe, found_signal = with_codes_as_categories(found.recipe, declared), found.signal
    linear = recipe.replace(low_rank=None) if recipe.low_rank else recipe
    return Plan(
        options=options,
        recipe=_with_given_penalties(linear, options),
        outcome=outcome,
        guessed_numbers=guessed_numbers(log, options),
        holdout=holdout,
        rows=rows,
        affordable_rows=affordable,
        times=times_of(sample, recipe) if options.resume else None,
        fits_in_memory=rows * row_bytes <= ROWS_SHARE_OF_MEMORY * options.memory_budget,
        clumped=order.clumped,
        found_signal=found_signal,
        low_rank=recipe.low_rank,
    )


def check_outcomes(
    log: Log, outcome: Outcome, rows: int, clicks: float, trials: float, resuming: bool = False
) -> None:
    """A resumed fit has its parent's evidence, so it can learn from rows of one outcome."""
    if rows and trials and (resuming or 0 < clicks < trials):
        return
    if not rows or not trials:
        raise LogError(f"{log.name}: there are no rows to learn from. Give a log with impressions.")
    found = "only clicks" if clicks else "no clicks"
    raise LogError(
        f"{log.name}: {outcome.label} has one class, {found}, in all {rows:,} rows. "
        "Give a log with both clicks and non-clicks, or name another --label."
    )


def _rows_that_fit(log: Log, options: Options) -> int:
    """Of a sample or a hold-out. Texts, lists and vectors grow several times once encoded."""
    is_simple = options.recipe and not any(field.has_items for field in options.recipe.fields)
    if is_simple and log.row_bytes() < WIDE_ROW_BYTES:
        return UNLIMITED
    row_bytes = sum(profile.contents.cell_bytes for profile in log.profile().values())
    return int(SAMPLE_SHARE_OF_MEMORY * options.memory_budget / max(row_bytes, 1)) + FEWEST_SAMPLED


def _outcome(log: Log, options: Options) -> Outcome:
    label = options.declared.label
    if options.recipe and not label and log.find(options.recipe.label):
        label = options.recipe.label
    label = find_label(log, label)
    impressions = options.impressions or find_impressions(log, label, _spoken_for(options))
    outcome = Outcome(
        label=label,
        impressions=impressions and column(log, impressions, "--impressions"),
        weight=options.weight and column(log, options.weight, "--weight"),
    )
    if len(set(outcome.columns)) < len(outcome.columns):
        raise OptionError("the label, --impressions and --weight must be different columns.")
    return outcome


def _spoken_for(options: Options) -> list[str | None]:
    """The columns to which the options or the recipe give a part."""
    declared, recipe = options.declared, options.recipe
    settled = [*(field.name for field in recipe.fields), *recipe.ignored] if recipe else []
    return [options.weight, *declared.ignore, *(name for name, _, _ in declared.kinds), *settled]


def _check_fields(log: Log, recipe: Recipe) -> None:
    if not recipe.fields:
        reasons = [f" {name} is left out: {why}." for name, why in recipe.ignored.items()]
        raise LogError(
            f"{log.name}: no column is left to learn from, so every ad would score the same: add "
            f"columns that describe the ad, the user or the page.{''.join(reasons[:5])}"
        )


def _first_recipe(
    log: Log, outcome: Outcome, options: Options, rows: int, thorough: bool = False
) -> tuple[Recipe, Batch, frozenset[str]]:
    """The given or inferred recipe, a sample of its fields, and the columns that were declared."""
    if options.recipe:
        _check_roles(options.recipe, options)
        _check_lengths(options.recipe)
        sample = log.sample(wanted(options.recipe, outcome), rows, thorough)
        return options.recipe, sample, frozenset()
    roles = assign_roles(log, outcome, options.declared, options.plain)
    zone = options.declared.time_zone or "UTC"
    checked_recipe({"label": "", "fields": (), "terms": (), "time_zone": zone}, "--time-zone")
    schema = ReadSchema(
        roles.kinds, outcome, time_zone=zone, tentative=guessed_numbers(log, options)
    )
    spellings = {name: spelling_of(log, name, kind) for name, kind in roles.kinds.items()}
    schema = replace(schema, lenient=options.declared.lenient, spellings=spellings)
    sample = log.sample(schema, rows, thorough)
    if not len(sample):
        check_outcomes(log, outcome, 0, 0, 0)
    recipe = Inference(log, roles, sample, options).recipe(outcome.label, zone)
    return recipe, sample, roles.declared


def _check_lengths(recipe: Recipe) -> None:
    for field in recipe.fields:
        if field.kind is Kind.VECTOR and not field.length:
            raise OptionError(f"the recipe's vector {field.name} needs a line like: length = 16")


def _check_roles(recipe: Recipe, options: Options) -> None:
    for role in ("ad_id", "time", "position", "time_zone"):
        given, settled = getattr(options.declared, role), getattr(recipe, role)
        if given and canonical(given) != canonical(settled or ""):
            raise OptionError(
                f"--{role.replace('_', '-')} is {given}, but the recipe has {settled or 'none'}: "
                "leave the option out, or edit the recipe."
            )


def _with_given_penalties(recipe: Recipe, options: Options) -> Recipe:
    """`--l2` and `--l1` state the whole objective, so shared priors go."""
    if options.l2 is None and not options.l1:
        return recipe
    penalties = total_penalties(recipe) if options.l2 is None else [options.l2] * len(recipe.terms)
    pairs = zip(recipe.terms, penalties, strict=True)
    terms = [Term(factors=term.factors, penalty=l2) for term, l2 in pairs]
    return recipe.replace(terms=terms, offset=0)


def _row_bytes(recipe: Recipe, sample: Batch) -> float:
    """Keys take twice as much where they have values."""
    has_values = Encoder(recipe).term_table["weighting"].any()
    return BYTES_PER_KEY * (2 if has_values else 1) * keys_a_row(recipe, sample) + BYTES_PER_ROW
