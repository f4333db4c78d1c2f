from dataclasses import dataclass, field

from clusters.connection import Tls


@dataclass(frozen=True)
class RegistrySettings:
    urls: tuple[str, ...]
    user: str = ""
    password: str = field(default="", repr=False)
    bearer_token: str = field(default="", repr=False)
    tls: Tls | None = None
    # For a scoped endpoint: errors name nothing of a schema that its caller may not read.
    hides_names: bool = False

    @property
    def addresses(self) -> frozenset[str]:
        """Equal for two clusters that share a registry."""
        return frozenset(url.rstrip("/") for url in self.urls)
