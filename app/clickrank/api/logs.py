"""The server's own log: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

BUILT_IN = frozenset(vars(logging.makeLogRecord({}))) | {"message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
        }
        entry |= {name: value for name, value in vars(record).items() if name not in BUILT_IN}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def _is_news(record: logging.LogRecord) -> bool:
    """A server that cannot start ends with one line of its own, which gives the cause."""
    return "failed to start" not in str(record.msg)


CONFIGURATION: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "clickrank": {"level": "INFO"},
        "clickrank.compiled": {"handlers": []},  # Drops the command line's plain-text handler.
        "uvicorn.error": {"level": "WARNING", "filters": [_is_news]},
    },
}
