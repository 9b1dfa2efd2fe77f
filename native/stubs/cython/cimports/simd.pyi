from typing import Any

Job: Any
scan_cases: Any

def choose_scanner(name: bytes, /) -> bool: ...
