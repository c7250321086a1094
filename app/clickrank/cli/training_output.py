"""What `train` prints: progress while it works, and a summary at the end."""

import shlex
import sys
import time
from collections import defaultdict
from typing import Any, Self

from clickrank.cli.common import DEFAULT_STORE, say
from clickrank.cli.figures import figure_lines, printable
from clickrank.features.recipe import Recipe
from clickrank.model.model import Model
from clickrank.report.verdict import beats_base_rate
from clickrank.solvers import Iteration
from clickrank.store import Store
from clickrank.training.progress import Progress
from clickrank.training.publishing import OVERTAKEN
from clickrank.training.train import Trained

NAMES_LISTED = 30
NO_BETTER = (
    "On these rows the model is no better than the base rate: giving every row their average click "
    "rate does as well, within chance, or better. It needs more rows or more telling fields."
)
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 5.0
"""Between two lines of progress."""


class ShownProgress(Progress):
    """On a terminal, one line is rewritten. In a log, a line is added now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._started = self._shown = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.clear()

    def say(self, message: str) -> None:
        self.clear()
        say(message)

    def decided(self, recipe: Recipe) -> None:
        self.say(f"Learning {len(recipe.terms)} terms from {len(recipe.fields)} fields.")
        self._started = time.monotonic()

    def read(self, rows: int, share: float) -> None:
        seconds = max(time.monotonic() - self._started, 1e-6)
        left = seconds * (1 - share) / max(share, 1e-6)
        line = f"{rows:,} rows ({share:.0%}), {rows / seconds:,.0f} rows/s, {left:,.0f} s left"
        self._update(line, at_once=share > 1 - 2 / max(rows, 1))

    def iterated(self, iteration: Iteration) -> None:
        self._update(f"iteration {iteration.number}: mean loss {iteration.loss:.6f}")

    def clear(self) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr)

    def _update(self, line: str, at_once: bool = False) -> None:
        now = time.monotonic()
        if at_once or now - self._shown > (TERMINAL_SECONDS if self._is_terminal else LOG_SECONDS):
            self._shown = now
            self.clear()
            print(f"  {line}", end="" if self._is_terminal else "\n", file=sys.stderr, flush=True)


def summary_lines(model: Model) -> list[str]:
    card = model.card
    held_out = ["", "Too few rows to hold any out: judge the model with `clickrank evaluate`."]
    if figures := card["figures"]:
        heading = f"Before it learnt {figures['rows']:,} held-out rows ({card['held_out']}):"
        held_out = ["", heading, *figure_lines(figures)]
        held_out += ["", NO_BETTER] if beats_base_rate(figures) is False else []
    return [
        f"Learnt {card['rows']:,} rows with {card['clicks']:,.0f} clicks "
        f"({card['clicks'] / card['impressions']:.3%}), by {card['solver']}.",
        *(f"  skipped: {count:,} {reason}" for reason, count in card["skipped"].items()),
        *_recipe_lines(model.recipe),
        *held_out,
        *(["", *card["notes"]] if card["notes"] else []),
    ]


def closing_lines(trained: Trained, store: Store, is_live: bool, promote: bool) -> list[str]:
    """What became of a published version, why, and what to do next."""
    version, verdict = trained.model.version, trained.verdict
    where = "" if store.location == DEFAULT_STORE else f" --store {shlex.quote(store.location)}"
    if is_live:
        passed = [f"Passed: {verdict.reason}."] if verdict else []
        return [*passed, f"Version {version} is live. Serve it with: clickrank serve{where}"]
    published = [
        f"Version {version} is published. The live version is {store.live()}.",
        f"Make the new one live with: clickrank promote {version}{where}",
    ]
    if verdict and not verdict.passed:
        return [f"Held back: {verdict.reason}.", *published, *verdict.ways_on()]
    return [f"Held back: {OVERTAKEN}.", *published] if promote else published


def summary_document(model: Model) -> dict[str, Any]:
    card, recipe = model.card, model.recipe
    shown = ("rows", "clicks", "impressions", "skipped", "solver", "converged", "streamed")
    return {
        "version": model.version,
        **{name: value for name, value in card.items() if name in (*shown, "parent", "notes")},
        **recipe.model_dump(include={"label", "ad_id", "time", "position", "ignored"}),
        "fields": {field.name: field.kind for field in recipe.fields},
        "terms": [":".join(term.factors) for term in recipe.terms],
        "low_rank": recipe.low_rank and recipe.low_rank.model_dump(mode="json"),
        "held_out": card["held_out"],
        "figures": card["figures"],
        "beats_base_rate": beats_base_rate(card["figures"]),
    }


def _recipe_lines(recipe: Recipe) -> list[str]:
    groups: dict[str, list[str]] = defaultdict(list)
    groups["label"], groups["ad id"] = [recipe.label], [recipe.ad_id or "none (see --ad-id)"]
    for field in recipe.fields:
        groups["position" if field.name == recipe.position else field.kind].append(field.name)
    groups["derived"] = [number.name for number in recipe.derived]
    crosses = (recipe.term_label(term) for term in recipe.terms if len(term.factors) > 1)
    groups["crosses"] = list(dict.fromkeys(crosses))
    if term := recipe.low_rank:
        groups["low-rank"], groups["against"] = list(term.left), list(term.right)
    left_out: dict[str, list[str]] = defaultdict(list)
    for name, reason in recipe.ignored.items():
        left_out[reason].append(name)
    return [
        *(f"  {title + ':':<10}{_listed(names)}" for title, names in groups.items() if names),
        *(f"  left out: {_listed(names)}: {reason}" for reason, names in left_out.items()),
    ]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_LISTED} more" if len(names) > NAMES_LISTED else ""
    return ", ".join(map(printable, names[:NAMES_LISTED])) + more
