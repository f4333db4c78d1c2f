"""What `config check` prints of each endpoint: its policy, and what that does on its cluster."""

from collections.abc import Iterator, Mapping

from clusters.errors import ClusterError
from clusters.mask_preview import MaskPreview
from clusters.wording import listed
from endpoints.models import Endpoint
from endpoints.preview import Matches, PolicyPreview


def report(previews: Mapping[Endpoint, PolicyPreview]) -> Iterator[str]:
    # A cluster that is down is waited for once, however many endpoints it has.
    failures: dict[str, ClusterError] = {}
    for endpoint, preview in previews.items():
        cluster = preview.cluster.name
        policy = "read-only" if endpoint.read_only else "writable"
        yield (
            f"  {endpoint.name}: {endpoint.full_path}, cluster {cluster}, {policy}, "
            f"auth {endpoint.auth}"
        )
        if not (preview.rules or preview.masks):
            continue
        if cluster not in failures:
            try:
                yield from (f"    {_printable(line)}" for line in _effects(preview))
                continue
            except ClusterError as error:
                failures[cluster] = error
        yield f"    Its scope and masks were not tried on the cluster. {failures[cluster]}"


def _effects(preview: PolicyPreview) -> Iterator[str]:
    for matches in preview.matches() if preview.rules else ():
        yield from _matches(matches)
    for effect in preview.mask_effects() if preview.masks else ():
        yield from _mask(effect)


def _matches(matches: Matches) -> Iterator[str]:
    if matches.error:
        yield f"{matches.section}: not checked. {matches.error}"
        return
    yield f"{matches.section}, of {matches.total:,}:"
    for access, names in matches.by_access.items():
        yield f"  {access}: {len(names):,}" + (f" ({listed(names)})" if names else "")
    yield from (f"  warning: {warning}" for warning in matches.warnings)


def _mask(effect: MaskPreview) -> Iterator[str]:
    yield f"mask on {effect.rule.topic}:"
    if message := effect.message:
        yield f"  record: {effect.topic}, partition {message.partition}, offset {message.offset}"
        yield f"  hidden: {', '.join(effect.hidden) or 'nothing'}"
        if message.key:
            yield f"  key: {message.key}"
        yield from (f"  header {name}: {value}" for name, value in message.headers.items())
        yield f"  value: {message.value}{'…' if message.truncated else ''}"
    yield from (f"  warning: {one}" for one in (effect.problem, *effect.unmatched) if one)


def _printable(line: str) -> str:
    """A record or a group's name could otherwise send commands to the terminal."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in line)
