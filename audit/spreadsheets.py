"""CSV cells that a spreadsheet shows as text."""

import re

FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")

# A spreadsheet that splits at semicolons or tabs sees our quotes only in the middle of its cells,
# where they protect nothing. So one of its cells can begin after any of these inside one of ours.
_BREAKS = r";\t\r\n"
_INNER_FORMULA = re.compile(
    rf'[{_BREAKS}](?:"|(?![{_BREAKS}])\s)*+(?=[{re.escape("".join(FORMULA_STARTS))}])'
)


def inert_cell(text: str) -> str:
    """Put an apostrophe before text that could run as a formula."""
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(FORMULA_STARTS)
    return _INNER_FORMULA.sub(r"\g<0>'", f"'{text}" if risky else text)
