import pytest

from tests.support.rows import unique


@pytest.fixture
def team():
    """The prefix of a team's names."""
    return unique("team")


@pytest.fixture
def scope(team):
    return {kind: {"write": [f"{team}*"]} for kind in ("topics", "groups", "subjects")}
