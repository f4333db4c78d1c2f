"""Runs callers' JavaScript over records. V8 can abort its process, so only scan processes may.

V8, the parser and the decoders are slow to import, so they load on first use.
"""

from typing import TYPE_CHECKING, Any

from clusters.scripting.scripts import Evaluation, Scripts

if TYPE_CHECKING:
    from clusters.scripting.predicate import Predicate, keep_rows
    from clusters.scripting.realm import warm_up

__all__ = ["Evaluation", "Predicate", "Scripts", "keep_rows", "warm_up"]


Verdict = Evaluation


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    from clusters.scripting import predicate

    return getattr(predicate, name)
