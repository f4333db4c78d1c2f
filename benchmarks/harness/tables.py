"""Markdown tables, printed a row at a time so that a long run shows its progress."""


class Table:
    def __init__(self, title: str, *columns: str) -> None:
        self._width = len(columns)
        print(f"\n### {title}\n")
        self.row(*columns)
        print("|" + "---|" * self._width)

    def row(self, *cells: object) -> None:
        assert len(cells) == self._width, cells
        print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if seconds >= 0.01 else 2}f} ms"


def ratio(theirs: float, ours: float) -> str:
    """Of two durations: how many times as fast we are."""
    return f"{theirs / ours:.1f}×" if theirs > 2 * ours else f"{theirs / ours:.2f}×"  # noqa: RUF001
