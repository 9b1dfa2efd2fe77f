from typing import Any

Job: Any
scan_cases: Any

def collect_rows(*arguments: Any) -> int: ...
def choose_scanner(name: bytes, /) -> bool: ...
