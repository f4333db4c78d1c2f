import time

import pytest

from clusters.scripting import Scripts
from clusters.scripting.predicate import Predicate
from tests.support.payloads import batch, decoder, message


@pytest.fixture
def evaluate():
    """Takes messages or their values. These scripts are harmless, so they run in this process."""

    def evaluate(script, *records, group_by="", topic=None, seconds=60, now=0):
        messages = [
            message(each, offset=offset) if isinstance(each, bytes | None) else each
            for offset, each in enumerate(records or [b"{}"])
        ]
        with Predicate(Scripts(script, group_by, now), topic or decoder()) as predicate:
            return predicate.evaluate(batch(messages), time.monotonic() + seconds)

    return evaluate


@pytest.fixture
def shown(evaluate):
    """What an expression gives for each record, as text."""

    def shown(expression, *records, **options):
        evaluation = evaluate("", *records, group_by=f"return {expression}", **options)
        assert not evaluation.errors, evaluation.first_error
        return evaluation.labels

    return shown
