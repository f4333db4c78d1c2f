from audit.rate_limit import BURST, SECONDS_PER_ROW, RateLimiter


def test_a_flood_gets_a_bounded_number_of_rows_and_the_next_row_counts_the_rest():
    now = 0.0
    gate = RateLimiter(lambda: now)

    verdicts = [gate.take_row(None) for _ in range(BURST + 50)]

    assert verdicts == [0] * BURST + [None] * 50
    assert gate.take_row("a revoked token") == 0
    now += SECONDS_PER_ROW
    assert [gate.take_row(None), gate.take_row(None)] == [50, None]
