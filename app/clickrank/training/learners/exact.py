"""Fitting by a solver that goes over all the rows until the objective is least."""

from dataclasses import replace

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.model.scoring import sigmoid
from clickrank.solvers import Fit, solve
from clickrank.solvers.chunks import Chunk
from clickrank.solvers.likelihood import Likelihood, LocalRows
from clickrank.solvers.objective import Objective
from clickrank.solvers.scaling import TINY
from clickrank.solvers.settings import STOCHASTIC
from clickrank.training.curves import total_penalties
from clickrank.training.learners import plain
from clickrank.training.learners.chunk_cache import ChunkCache
from clickrank.training.learners.estimate import Estimate
from clickrank.training.learners.learner import LocalLearner
from clickrank.training.learners.priors import Prior, SharedPriors
from clickrank.training.learners.vocabulary import Eviction, Features
from clickrank.training.plan import Plan
from clickrank.training.progress import Progress
from clickrank.training.resume import Parent
from clickrank.training.validation.holdout import has_both_outcomes

HOLDOUT_TOLERANCE = 3e-3
"""Enough for the held-out figures, whose own noise is far larger."""
SEARCHED_TOLERANCE, MANY_WEIGHTS = 1.5e-3, 100_000
"""Searched penalties are only estimates, so many weights under them need not be polished."""
CURVE_POINTS = 200
INTERCEPT_STEPS = 4


class ExactFit:
    """Fits a likelihood, wherever its rows are. A later fit starts from the one before."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress, self._encoder = plan, progress, Encoder(plan.recipe)
        self._curve: list[tuple[float, float]] = []
        self._last: tuple[Array, Array] | None = None
        """The last fit's parameters: the weights' own, and the shared ones."""

    def estimate(
        self, rows: Likelihood, features: Features, final: bool, prior: Prior | None = None
    ) -> Estimate:
        objective, shared = self._objective(rows, features, prior)
        fit = self._solve(objective, features, final)
        weights = (shared or objective).weights(fit.parameters).copy()
        if not prior:  # A parent's intercept has the offset already.
            weights[0] += self._plan.recipe.offset
        information = rows.hessian_diagonal(objective.weights(fit.parameters))
        is_plain = self._plan.recipe.plain
        more = plain.ledger_columns(objective, fit.parameters) if is_plain and final else {}
        curve = self._curve[:: -max(len(self._curve) // CURVE_POINTS, 1)][::-1]
        return Estimate(features, weights, information, fit.solver, fit.converged, curve, more)

    def forget(self, eviction: Eviction) -> None:
        if self._last:
            own, shared = self._last
            self._last = eviction.applied_to(own), shared

    def _objective(
        self, rows: Likelihood, features: Features, prior: Prior | None
    ) -> tuple[Objective, SharedPriors | None]:
        recipe, basis, shared = self._plan.recipe, None, None
        l2 = np.array([*recipe.penalties, 0])[features.terms]
        if prior:
            l2 = np.append(total_penalties(recipe), 0)[features.terms] + prior.information
        elif recipe.plain or not l2[1:].all():
            free = plain.free_weights(self._encoder, features, self._plan.options.l1)
            l2, basis = l2[free], plain.selection(free, len(features))
        elif any(term.shared_penalty is not None for term in recipe.terms):
            shared = SharedPriors(self._encoder, features)
            l2, basis = np.concatenate([l2, shared.penalties]), shared.basis()
        l1 = np.full(len(l2), self._plan.options.l1)
        l1[0] = 0
        return Objective(rows, l2, l1, basis, prior.center(l2, l1) if prior else None), shared

    def _solve(self, objective: Objective, features: Features, final: bool) -> Fit:
        settings = self._plan.options.settings
        is_literal = settings.iterations or settings.learning_rate or settings.init is not None
        starts_anew = is_literal or self._plan.recipe.plain or objective.size < len(features)
        fit = solve(
            objective,
            replace(settings, tolerance=self._tolerance(objective, final)),
            start=None if starts_anew else self._start(objective, len(features)),
            name_of=lambda parameter: self._name(objective, features, parameter),
            on_iteration=self._progress.iterated,
        )
        if settings.solver in STOCHASTIC and not self._plan.recipe.plain:
            fit = replace(fit, parameters=_with_best_intercept(objective, fit.parameters))
        earlier = [] if starts_anew else self._curve
        losses = enumerate((float(step.loss) for step in fit.iterations), len(earlier))
        self._curve = [*earlier, *losses]
        self._last = fit.parameters[: len(features)], fit.parameters[len(features) :]
        return fit

    def _tolerance(self, objective: Objective, final: bool) -> float | None:
        if not final:
            return HOLDOUT_TOLERANCE
        options = self._plan.options
        is_searched = self._plan.found_signal and options.l2 is None and not options.l1
        is_noisy = options.settings.solver in STOCHASTIC  # Their own tolerance is looser still.
        if is_searched and objective.size > MANY_WEIGHTS and not is_noisy:
            return SEARCHED_TOLERANCE
        return options.settings.tolerance

    def _start(self, objective: Objective, weights: int) -> Array | None:
        if not self._last or objective.center is not None:
            return None
        (own, shared), start = self._last, objective.base_rate_parameters()
        start[: len(own)] = own
        if len(shared) == objective.size - weights:
            start[weights:] = shared
        return start

    def _name(self, objective: Objective, features: Features, parameter: int) -> str:
        weight = parameter
        if objective.basis is not None:
            weight = int(objective.basis[:, [parameter]].toarray().argmax())
        if not weight:
            return "the intercept"
        recipe, value = self._plan.recipe, features.names[weight].as_py()
        term = recipe.term_label(recipe.terms[features.terms[weight]])
        return term if value is None else f"{term}={value}"


class ExactLearner(LocalLearner):
    def __init__(self, plan: Plan, parent: Parent | None, progress: Progress) -> None:
        super().__init__(plan, parent, progress)
        self.cache = ChunkCache(on_disk=not plan.fits_in_memory)
        self._fit = ExactFit(plan, progress)
        self._inherited_prior = Prior(parent.weights, parent.information) if parent else None

    def take(self, chunk: Chunk, new_terms: Array) -> None:
        self.cache.put(chunk)

    def forget(self, eviction: Eviction) -> None:
        self.cache.move(eviction.moved)
        if prior := self._inherited_prior:
            self._inherited_prior = prior.after(eviction)
        else:
            self._fit.forget(eviction)

    def fit(self, final: bool) -> Estimate:
        features = self.vocabulary.features()
        if prior := self._inherited_prior:
            return self._update(prior.extended(features, self.encoder), features, final)
        return self._fit.estimate(LocalRows(self.cache.chunks(), len(features)), features, final)

    def close(self) -> None:
        self.cache.close()

    def _update(self, prior: Prior, features: Features, final: bool) -> Estimate:
        """Fit only the weights that the rows have, so that the model's size costs no steps."""
        met, places = self.vocabulary.met(), np.zeros(len(features), np.uint32)
        places[met] = np.arange(len(met))
        self.cache.move(places)
        own = Prior(prior.weights[met], prior.information[met])
        rows = LocalRows(_with_both_outcomes(self.cache.chunks(), own.weights[0]), len(met))
        try:
            estimate = self._fit.estimate(rows, features.take(met), final, own)
        finally:
            self.cache.move(met.astype(np.uint32))
        weights, information = prior.weights, prior.information
        weights[met] = estimate.weights
        information[met] += self.fading.new * estimate.information
        return replace(estimate, features=features, weights=weights, information=information)


def _with_best_intercept(objective: Objective, parameters: Array) -> Array:
    """Noisy steps leave the level a few percent off. Newton's, on the intercept alone, mend it."""
    parameters = parameters.copy()
    for _ in range(INTERCEPT_STEPS):
        gradient = objective.smooth_at(parameters).gradient[0]
        curvature = objective.likelihood.hessian_diagonal(objective.weights(parameters))[0]
        parameters[0] -= gradient / max(curvature + objective.l2[0], abs(gradient), TINY)
    return parameters


def _with_both_outcomes(chunks: list[Chunk], intercept: float) -> list[Chunk]:
    """The solvers scale by the rows' click rate, so they need some of each outcome.

    Rows with one outcome get one more, which has no values and agrees with the intercept.
    """
    clicks, trials = (
        np.array([getattr(chunk, name).sum() for chunk in chunks]) for name in ("clicks", "trials")
    )
    if has_both_outcomes(clicks, trials):
        return chunks
    first, rate = chunks[0], sigmoid(np.array([intercept]))
    no_values = np.zeros(2, first.starts.dtype), first.columns[:0], np.zeros_like(first.dense[:1])
    return [*chunks, Chunk(*no_values, rate, np.ones(1))]
