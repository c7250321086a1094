"""What each route does. Its docstring is its description in /docs."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.responses import Response

from clickrank.api.direct import off_the_loop
from clickrank.api.exposition import exposition
from clickrank.api.metrics import ARM, Metrics
from clickrank.errors import NoModelError
from clickrank.feedback.journal import Assignment, Journal
from clickrank.serving import replies
from clickrank.serving.reloading.reloader import ModelReloader
from clickrank.serving.requests import BatchRequest, FeedbackRequest, PredictRequest, RankRequest
from clickrank.serving.rows import Answer
from clickrank.serving.runtime import ModelRuntime
from clickrank.serving.trials import Features, arm_of

MANY_ROWS = 500
"""More rows than this, read from a request or written to a reply, are work for another thread."""
MANY_EXPLAINED = 20
"""An explained ad has an object for each of the model's terms."""
LARGE_TABLE = 20_000

_feedback_writers = ThreadPoolExecutor(32, thread_name_prefix="feedback")
"""Their own threads, so that a stalled disk leaves the others free."""


class Endpoints:
    def __init__(self, reloader: ModelReloader, metrics: Metrics, journal: Journal | None) -> None:
        self._reloader, self._metrics, self._journal = reloader, metrics, journal
        self._record = journal.record_rank if journal else None

    async def rank(self, body: RankRequest) -> replies.Ranking:
        """Order the candidates by probability times bid, or by probability if there are no bids."""
        runtime, assignment = self._assigned(body.get("context"))
        record = self._record
        if record and assignment:
            record = partial(record, assignment=assignment)
        rank, arguments = runtime.rank, (body, time.time(), record)
        is_long = _is_long_ranking(body, runtime)
        return self._counted(
            runtime, await off_the_loop(rank, *arguments) if is_long else rank(*arguments)
        )

    async def predict(self, body: PredictRequest) -> replies.Prediction:
        """The click probability of one row."""
        runtime, _ = self._assigned(body["features"])
        return self._counted(runtime, runtime.predict(body, time.time()))

    async def predict_batch(self, body: BatchRequest) -> replies.Predictions:
        """The click probability of each row, in order."""
        served, rows, now = self._reloader.served(), body["instances"], time.time()
        runtime, is_long = served.live, len(rows) > MANY_ROWS
        predict: Callable[[BatchRequest, float], Answer] = runtime.predict_batch
        if split := served.split:
            arms = await off_the_loop(split.arms, rows) if is_long else split.arms(rows)
            is_mixed = len(set(arms)) > 1
            ARM.set("both" if is_mixed else arms[0])
            runtime = split.runtimes["live" if is_mixed else arms[0]]
            predict = partial(split.predict_mixed, arms=arms) if is_mixed else runtime.predict_batch
        return self._counted(
            runtime, await off_the_loop(predict, body, now) if is_long else predict(body, now)
        )

    async def explain(self, body: PredictRequest) -> replies.Explanation:
        """The probability of one row, with the intercept and each term's share of the log-odds."""
        runtime, _ = self._assigned(body["features"])
        return self._counted(runtime, runtime.explain(body, time.time()))

    async def feedback(self, body: FeedbackRequest) -> replies.Receipt:
        """Record impressions and clicks of ranked ads. The reply comes once they are on disk."""
        if self._journal is None:
            raise HTTPException(409, "nothing is recorded: start the server with --log-dir DIR")
        try:
            write, loop = self._journal.record_events, asyncio.get_running_loop()
            await loop.run_in_executor(_feedback_writers, write, body["events"])
        except OSError as error:
            self._metrics.count("failed_feedback_writes")
            message = f"the events were not recorded ({error.strerror}): send them again later"
            raise HTTPException(503, message) from None
        self._metrics.recorded([event["type"] for event in body["events"]])
        return {"accepted": len(body["events"])}

    async def model(self) -> replies.ModelSummary:
        """The version being served, the fields that it reads, and its figures on held-out rows."""
        return self._reloader.current().summary()

    async def health(self) -> replies.Status:
        """The process answers, with or without a model."""
        return {"status": "ok"}

    async def ready(self) -> replies.Status:
        """A model is loaded and warm."""
        return {"status": "ready", "model_version": self._reloader.current().model.version}

    async def metrics(self) -> Response:
        """Prometheus metrics, summed over the workers."""
        try:
            model = self._reloader.current().model
        except NoModelError:
            model = None
        content = await asyncio.to_thread(exposition, self._metrics.folder, model)
        return Response(content, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _assigned(self, features: Features | None) -> tuple[ModelRuntime, Assignment | None]:
        """The runtime that answers a request, and its place in a trial if it is compared."""
        served = self._reloader.served()
        if (split := served.split) is None:
            return served.live, None
        draw, trial = split.draw(features or {}), split.trial
        ARM.set(arm := arm_of(draw))
        assignment = Assignment(trial.id, arm, trial.share, draw.unit) if draw else None
        return split.runtimes[arm], assignment

    def _counted(self, runtime: ModelRuntime, answer: Answer) -> Any:
        self._metrics.scored(answer, runtime.model)
        return answer.reply


def _is_long_ranking(body: RankRequest, runtime: ModelRuntime) -> bool:
    candidates, ads = body.get("candidates"), runtime.ads
    if candidates is not None or ads is None:
        count, many = len(candidates or ()), MANY_ROWS
    else:
        count, many = len(ads.ids), LARGE_TABLE
    returned = min(body.get("top_k") or count, count)
    return (
        count > many
        or returned > (MANY_EXPLAINED if body.get("explain") else MANY_ROWS)
        or len(body.get("exclude") or ()) > MANY_ROWS
    )
