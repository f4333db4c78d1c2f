"""The reference generator's test vectors. vectors.json gives their credit and matching rules."""

import json
from pathlib import Path

import pytest

from clusters.kafka.members import Member

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())["vectors"]


def each_vector(*subjects):
    """Run a test for each vector of these tools or functions."""
    chosen = [v for v in VECTORS if v.get("tool", v.get("function")) in subjects]
    assert chosen
    return pytest.mark.parametrize("vector", chosen, ids=[vector["name"] for vector in chosen])


def member_of(member_id, client_id):
    return Member(member_id, client_id, host="")
