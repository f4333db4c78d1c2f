"""Which files a .proto file imports, told from its text before it can be compiled."""

import re

_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"'\n]+)["']""")


def imported_paths(text: str) -> list[str]:
    return _IMPORT.findall(text)
