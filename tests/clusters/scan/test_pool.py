import math
from contextlib import ExitStack

import pytest

from clusters.scan import pool as module
from clusters.scan.pool import ProcessPool, ScanUnavailable


def test_one_users_slow_scripts_leave_processes_for_others(monkeypatch):
    monkeypatch.setattr(module, "CORES", 1)
    monkeypatch.setattr(module, "REFUSE_AFTER_SECONDS", 0.5)
    pool = ProcessPool()
    pool.max_processes = 3

    with ExitStack() as held:

        def hold(user):
            held.callback(pool.discard, pool.acquire(user, math.inf))

        hold("greedy")
        with pytest.raises(ScanUnavailable, match="1 a user"):
            hold("greedy")
        hold("second")
        hold("third")
        with pytest.raises(ScanUnavailable, match="3 in all"):
            hold("fourth")
