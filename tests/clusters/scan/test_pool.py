import math
from contextlib import ExitStack

import pytest

from clusters.scan import pool as module
from clusters.scan.pool import Busy, Pool


def test_one_users_slow_scripts_leave_processes_for_others(monkeypatch):
    monkeypatch.setattr(module, "CORES", 1)
    monkeypatch.setattr(module, "REFUSE_AFTER_SECONDS", 0.5)
    pool = Pool()
    pool.max_processes = 3

    with ExitStack() as held:

        def hold(user):
            held.callback(pool.discard, pool.borrow(user, math.inf))

        hold("greedy")
        with pytest.raises(Busy, match="1 a user"):
            hold("greedy")
        hold("second")
        hold("third")
        with pytest.raises(Busy, match="3 in all"):
            hold("fourth")
