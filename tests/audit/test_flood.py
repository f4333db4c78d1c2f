from audit.flood import BURST, SECONDS_PER_ROW, FloodGate


def test_a_flood_gets_a_bounded_number_of_rows_and_the_next_row_counts_the_rest():
    now = 0.0
    gate = FloodGate(lambda: now)

    verdicts = [gate.let_through(None) for _ in range(BURST + 50)]

    assert verdicts == [0] * BURST + [None] * 50
    assert gate.let_through("a revoked token") == 0
    now += SECONDS_PER_ROW
    assert [gate.let_through(None), gate.let_through(None)] == [50, None]
