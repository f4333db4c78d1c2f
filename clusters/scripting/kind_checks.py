"""What `kinds.js` is to look at in each record, and what makes a record unsupported by a script."""

import re

from clusters.scripting.kinds import NOTHING, NUMERIC, TEXT, Path, ValueKind, path_text
from clusters.scripting.scripts import Scripts
from clusters.scripting.uses import ScriptUses, uses_of

_NOT_TEXT = ValueKind.BYTES | ValueKind.NUL_TEXT
_HANDLES_BYTES = re.compile(
    r"Uint8Array|DataView|ArrayBuffer|[cC]harCode|toHex|toBase64|subarray|\.buffer|\\(0|x00|u0000)"
)


def kind_checks(scripts: Scripts, variables: tuple[str, ...]) -> dict[str, object]:
    uses, source = uses_of(scripts, variables), f"{scripts.script}\n{scripts.group_by}"
    return {
        "paths": uses.paths,
        "texts": list(map(path_text, uses.paths)),
        "unsupported": [_unsupported(path, uses, source).value for path in uses.paths],
        "flags": {name: kind.value for name, kind in ValueKind.__members__.items()},
    }


def _unsupported(path: Path, uses: ScriptUses, source: str) -> ValueKind:
    """The kinds that a script cannot evaluate there. It is taken to handle those that it names."""
    if path not in (("value",), ("key",)):
        return NOTHING
    below = [each[1:] for each in uses.paths if each[:1] == path and len(each) > 1]
    names = {steps[0] for steps in below} - {"length"}
    reads_fields, reads_content = bool(names - {None}), path in uses.contents
    unsupported = _NOT_TEXT if reads_fields or reads_content or names else NOTHING
    if reads_fields:
        unsupported |= TEXT | NUMERIC | ValueKind.ARRAY
    if reads_content and re.search(rf"typeof {path[0]}\b(?!\??\.)", source):
        unsupported &= ~(TEXT | NUMERIC)
    if "Array.isArray" in source:
        unsupported &= ~ValueKind.ARRAY
    if _HANDLES_BYTES.search(source) or _reads_bytes((*path, None), uses):
        unsupported &= ~_NOT_TEXT
    return unsupported


def _reads_bytes(items: Path, uses: ScriptUses) -> bool:
    """As `value[2] === 7` does, and neither `value[2].id` nor `value.includes('a')`."""
    comparison = uses.comparisons.get((items, "equal"))
    if comparison and ValueKind.NUMBER not in comparison.accepts:
        return False
    return [path for path in uses.paths if path[:2] == items] == [items]
