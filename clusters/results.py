"""Base classes of what is returned to an agent."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Output(BaseModel):
    """A result. A field with a default is left out while it has that value."""

    model_config = ConfigDict(extra="forbid", defer_build=True, validate_by_name=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)

    def audit_facts(self) -> dict[str, Any]:
        """What the audit log keeps of it, such as a write's before and after. Never content."""
        return {}

    def audit_subjects(self) -> list[tuple[str, str]]:
        """The ("topic" or "group", name) pairs that it concerns and its arguments do not name."""
        return []


class CamelOutput(Output):
    """For tools whose field names follow another program's."""

    model_config = ConfigDict(alias_generator=to_camel)
