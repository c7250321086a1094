"""`clickrank learn`."""

import json
import math
import shlex
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.cli.common import DEFAULT_STORE, AsJson, StorePath, listed_names, print_json, say
from clickrank.cli.join import (
    AssumeShown,
    Ignore,
    LogDir,
    Window,
    calibration_documents,
    calibration_lines,
)
from clickrank.cli.option_groups import flag, option
from clickrank.cli.train import NOT_PROMOTED
from clickrank.errors import NoModelError, OptionError, TransientError
from clickrank.feedback.options import MICROSECONDS, moment_text, parse_moment
from clickrank.learning.options import LearnOptions

if TYPE_CHECKING:
    from clickrank.learning.loop import Loop, Turn
    from clickrank.learning.round import Round
    from clickrank.store.trial import Arm

LONGEST_PERIOD = 366 * 86_400
RETRY_SECONDS = 60
PAUSED = (
    "Paused: version {version} is live by a rollback, and the next round would learn the same rows "
    "again. To go on, pass over them with `clickrank learn LOG_DIR --skip-until TIME`, learn them "
    "with a single `clickrank learn LOG_DIR`, or `clickrank promote` a version."
)


def learn(
    log_dir: LogDir,
    *,
    store: StorePath = DEFAULT_STORE,
    every: Annotated[float | None, option("SECONDS", "Go on, with a round this often.")] = None,
    window: Window = LearnOptions.window,
    assume_shown: AssumeShown = None,
    ignore: Ignore = None,
    skip_until: Annotated[
        str | None, option("TIME", "Count the log before this time as learnt, and pass over it.")
    ] = None,
    refit: Annotated[bool, flag("--refit", "Search anew on the recent log.")] = False,
    half_life: Annotated[
        float, option("DAYS", "How fast old evidence fades; 0 is never.")
    ] = LearnOptions.half_life,
    max_shift: Annotated[
        float, option("X", "The change in click rate that the gate lets through.")
    ] = LearnOptions.max_shift,
    keep: Annotated[
        int, typer.Option(min=0, metavar="N", help="Newest versions to keep, beside some older.")
    ] = LearnOptions.keep,
    keep_days: Annotated[
        float | None, option("DAYS", "Delete learnt log older than this.  [default: never]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn what is new in the feedback log, and make the result live if it passes the gate."""
    from clickrank.learning.loop import Loop, Status
    from clickrank.store import open_store

    if every is not None and not 0 < every <= LONGEST_PERIOD:
        raise OptionError(f"--every is {every}: give seconds, above 0 and up to a year.")
    options = LearnOptions(
        window=window,
        assume_shown=assume_shown or 0,
        ignore=listed_names(ignore),
        refit=refit,
        skip_until=skip_until,
        half_life=half_life,
        max_shift=max_shift,
        keep=keep,
        keep_days=keep_days,
    )
    loop = Loop(log_dir, open_store(store), options)
    if every is not None:
        _keep_turning(loop, every, store, as_json)
        return
    turn = loop.turn()
    if as_json:
        print_json(_document(turn, store))
    else:
        print(*turn_lines(turn, store), sep="\n")
    if turn.statuses & {Status.HELD, Status.OVERTAKEN, Status.FAILED}:
        raise typer.Exit(NOT_PROMOTED)


def turn_lines(turn: "Turn", store: str) -> list[str]:
    made = turn.round
    if not made or not made.verdict:
        return [_summary(turn, store)]
    notes = made.child.model.card["notes"] if made.child else []
    if late := made.joined.events.late:
        notes = [*notes, f"Left out: {late:,} events that came after their --window had closed."]
    return [*calibration_lines(made.joined.versions.values()), *notes, _summary(turn, store)]


def _keep_turning(loop: "Loop", seconds: float, store: str, as_json: bool) -> None:
    """Until SIGTERM or Ctrl-C. A round that they cut short is simply done again next time."""
    from clickrank.learning.loop import NoLogError

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt):
        while True:
            started, period = time.monotonic(), seconds
            try:
                _log(loop.turn(unattended=True), store, as_json)
            except (TransientError, OSError, NoModelError, NoLogError) as error:
                period = min(seconds, RETRY_SECONDS)
                say(f"{_now()} error: {error} Trying again within {math.ceil(period)} s.")
            time.sleep(max(started + period - time.monotonic(), 0))


def _log(turn: "Turn", store: str, as_json: bool) -> None:
    *details, summary = turn_lines(turn, store)
    lines = [json.dumps(_document(turn, store))] if as_json else [f"{_now()} {summary}", *details]
    print(*lines, sep="\n", flush=True)


def _document(turn: "Turn", store: str, arm: "Arm" = "live") -> dict[str, Any]:
    made = turn.round
    rows = made.joined.rows if made else 0
    is_judged = bool(made and made.verdict)
    document = {
        "status": turn.status,
        "rows": rows if is_judged else 0,
        "waiting_rows": 0 if is_judged else rows,
        "version": turn.version,
        "live": turn.is_live,
        "learnt_until": turn.learnt_until,
        "gate": made.verdict.reason if made and made.verdict else None,
        "versions": calibration_documents(made.joined.versions.values() if made else ()),
        "message": _summary(turn, store, arm),
    }
    return document | ({"trial": _document(turn.trial, store, "trial")} if turn.trial else {})


def _summary(turn: "Turn", store: str, arm: "Arm" = "live") -> str:
    outcome = _outcome(turn, store, arm)
    if turn.trial is None:
        return outcome
    return f"Live arm: {outcome}\nTrial arm: {_outcome(turn.trial, store, 'trial')}"


def _outcome(turn: "Turn", store: str, arm: "Arm") -> str:
    from clickrank.learning.loop import Status

    version, made = turn.version, turn.round
    served = "live" if arm == "live" else "on trial"
    match turn.status:
        case Status.LEARNT if made:
            rows, clicks = made.joined.rows, made.joined.events.clicks
            return (
                f"Learnt {rows:,} rows with {clicks:,} clicks, until "
                f"{turn.learnt_until}. Version {version} is {served}."
            )
        case Status.SKIPPED:
            return f"Passed over the log until {turn.learnt_until}. Version {version} is {served}."
        case Status.OVERTAKEN:
            return (
                f"The {arm} version changed during this round, so version {version} is not "
                f"{served}. The next round starts from the one that is."
            )
        case Status.PAUSED:
            return PAUSED.format(version=version)
        case Status.FAILED:
            return f"Version {version} cannot learn, and is falling behind: {turn.fault}"
        case Status.HELD:
            return _held(turn, store, in_trial=arm == "trial" or turn.trial is not None)
    if made and (made.joined.requests or made.joined.rows):
        return _waiting(made, arm)
    since = f" since {turn.learnt_until}" if turn.learnt_until else ""
    return f"Nothing is new{since}. A request is learnt once its --window for clicks has closed."


def _waiting(made: "Round", arm: "Arm") -> str:
    from clickrank.learning.round import CLICKS_TO_JUDGE

    joined = made.joined
    if not joined.rows:
        return (
            f"Waiting: no ad of {joined.requests:,} new requests was reported as shown. Send "
            "impressions to /feedback, or give --assume-shown K."
        )
    return (
        f"Waiting: the {arm} version expects {int(made.expected_clicks)} clicks in "
        f"{joined.rows:,} new rows, and the gate needs {CLICKS_TO_JUDGE}."
    )


def _held(turn: "Turn", store: str, in_trial: bool) -> str:
    made = turn.round
    assert made and made.verdict
    where = "" if store == DEFAULT_STORE else f" --store {shlex.quote(store)}"
    action = "end the trial and make it live" if in_trial else "make it live"
    promote = f"If you have checked it, {action} with: clickrank promote {turn.version}{where}"
    ways_on = made.verdict.ways_on(_end_of_bad_log(made, turn.learnt_until))
    return "\n".join(
        [f"Held back: {made.verdict.reason}.", *([promote] if made.child else []), *ways_on]
    )


def _end_of_bad_log(made: "Round", learnt_until: str | None) -> str:
    """Good days after the bad ones are spared, if the rows' times follow the server's clock."""
    start, end = parse_moment(learnt_until or "1970-01-01", "learnt_until"), made.joined.reached
    bad_until = made.verdict and made.verdict.bad_until
    named = round(bad_until.timestamp() * MICROSECONDS) if bad_until else end
    return moment_text(named if start < named < end else end)


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
