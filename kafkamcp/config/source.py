"""A config file as the origin of errors and of relative paths."""

import os
from dataclasses import dataclass
from pathlib import Path

from clusters.codecs.formats import MAX_SCHEMA_BYTES
from clusters.codecs.protobuf.imports import imported_paths
from kafkamcp.config.errors import ConfigError, Key
from kafkamcp.config.overrides import variable_for
from kafkamcp.config.schema import FormatBlock


@dataclass(frozen=True)
class ConfigSource:
    path: Path

    def error(self, key: Key, problem: str) -> ConfigError:
        variable = variable_for(key)
        overridden = f" (overridden by {variable})" if os.environ.get(variable) else ""
        return ConfigError(f"{self.path}{overridden}", key, problem)

    def locate(self, name: str) -> Path:
        """Relative to the working directory if it is there, and otherwise to the config file."""
        path = Path(name).expanduser()
        return path.absolute() if path.exists() else self.path.parent / path

    def read_bytes(self, key: Key, path: Path) -> bytes:
        try:
            if path.stat().st_size > MAX_SCHEMA_BYTES:
                raise self.error(key, f"{path} is over {MAX_SCHEMA_BYTES:,} bytes")
            return path.read_bytes()
        except OSError as error:
            raise self.error(key, f"cannot read {path}: {error.strerror}") from None

    def read_text(self, key: Key, path: Path) -> str:
        try:
            return self.read_bytes(key, path).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise self.error(key, f"{path} is not UTF-8 text") from None

    def proto_sources(self, key: Key, block: FormatBlock) -> dict[str, str]:
        """The named files and all that they import, by import path."""
        roots = [self.locate(name) for name in block.import_paths]

        def under_roots(name: str) -> Path | None:
            return next((root / name for root in roots if (root / name).is_file()), None)

        waiting = []
        for name in block.proto_files:
            path = under_roots(name) or self.locate(name)
            if not any(map(path.is_relative_to, roots)):
                roots += [path.parent, self.locate(".")]
            root = next(root for root in roots if path.is_relative_to(root))
            waiting.append((path.relative_to(root).as_posix(), path))
        sources: dict[str, str] = {}
        for name, path in waiting:
            if name not in sources:
                sources[name] = self.read_text(key, path)
                # An import that is not here may be built in. If not, the compiler names it.
                imports = imported_paths(sources[name])
                waiting += [(one, found) for one in imports if (found := under_roots(one))]
        return sources
