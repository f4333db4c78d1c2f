"""The colon-separated parts of a payload. Each stands for one or more fields of an action."""

from dataclasses import dataclass
from typing import Any, Protocol

from clusters.errors import RequestError
from clusters.wording import about, quoted
from tools.simulator.grammar.settings import LinkSetting, config_paths, find_setting
from tools.simulator.grammar.value_types import DOTTED_NAME, NAME, TextValue, ValueType

# An action in its JSON form: `kind`, `at` and the fields of that kind.
Action = dict[str, Any]


class PayloadPart(Protocol):
    @property
    def name(self) -> str:
        """Its fields: `a,b` for both, `a|b` for either."""

    @property
    def optional(self) -> bool: ...

    def read(self, text: str) -> Action: ...

    def write(self, action: Action) -> str | None:
        """None if the action leaves this optional part out."""


@dataclass(frozen=True)
class FieldPart:
    name: str
    value_type: ValueType = NAME
    optional: bool = False

    def read(self, text: str) -> Action:
        with about(self.name):
            return {self.name: self.value_type.read(text)}

    def write(self, action: Action) -> str | None:
        value = action.get(self.name)
        # Only free text tells empty from absent.
        is_text = isinstance(self.value_type, TextValue)
        if self.optional and (value is None if is_text else not value):
            return None
        with about(self.name):
            if value is None:
                raise RequestError("is required")
            return self.value_type.write(value)


VALUE = TextValue({"~": "~t", ",": "~c"})
KEY = TextValue({**VALUE.escapes, ":": "~s"})


class RecordContent:
    name = "value|tombstone"
    optional = True

    def read(self, text: str) -> Action:
        if text == "t":
            return {"tombstone": True}
        if text.startswith("v="):
            return {"value": VALUE.read(text.removeprefix("v="))}
        raise RequestError(f"the key must be followed by t or v=VALUE, not {quoted(text)}")

    def write(self, action: Action) -> str | None:
        value = action.get("value")
        if value is None:
            return "t" if action.get("tombstone") else None
        if action.get("tombstone"):
            raise RequestError("value and tombstone exclude each other")
        return f"v={VALUE.write(value)}"


class ConfigChangePart:
    """`path:value`, in one part because the playground splits it at the last colon."""

    name = "path,value|clear"
    optional = False

    def read(self, text: str) -> Action:
        path, colon, written = text.rpartition(":")
        if not colon:
            raise RequestError("the payload must be path:value")
        setting = self._setting(path)
        if not written and setting.clearable:
            return {"path": path, "clear": True}
        value = written.replace("~", ",")
        self._check(path, setting, value)
        return {"path": path, "value": value}

    def write(self, action: Action) -> str:
        path = FieldPart("path", DOTTED_NAME).write(action) or ""
        setting = self._setting(path, f". It can set {config_paths()}")
        value, clear = action.get("value"), action.get("clear", False)
        if (value is not None) == clear:
            raise RequestError(
                f"path {quoted(path)} needs either value or clear, not both or neither"
            )
        if value is not None:
            self._check(path, setting, value)
        elif not setting.clearable:
            raise RequestError(f"path {quoted(path)} takes a value, not clear")
        return f"{path}:{(value or '').replace(',', '~')}"

    def _setting(self, path: str, advice: str = "") -> LinkSetting:
        if setting := find_setting(path):
            return setting
        raise RequestError(f"path {quoted(path)} is not one that a link can set{advice}")

    def _check(self, path: str, setting: LinkSetting, value: str) -> None:
        with about(f"value of {quoted(path)}"):
            setting.value_type.read(value)


class TopicOrAll:
    name = "topic"
    optional = False

    def read(self, text: str) -> Action:
        return {} if text == "*" else {"topic": text}

    def write(self, action: Action) -> str:
        return FieldPart("topic", optional=True).write(action) or "*"
