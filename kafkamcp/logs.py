"""Log lines. A record's `fields` extra adds keys to its line."""

import json
import logging
from datetime import UTC, datetime
from typing import Any


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.line(record), default=str)

    def line(self, record: logging.LogRecord) -> dict[str, Any]:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "msg": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return line


class PrettyFormatter(JsonFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = self.line(record)
        words = [line.pop("time"), line.pop("level"), line.pop("msg")]
        traceback = line.pop("traceback", "")
        words += [f"{key}={json.dumps(value, default=str)}" for key, value in line.items()]
        return f"{' '.join(words)}\n{traceback}".rstrip()
