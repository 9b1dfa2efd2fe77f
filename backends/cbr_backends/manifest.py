"""What a closed shard holds: how many points, and a checksum of each file.

Edge opens a shard whose files are cut short without a word, and shows fewer points. So closing
writes a manifest, and the files are compared with it before Edge sees them again.

The manifest is a key in Edge's own configuration file. Edge writes that file anew, without the key,
whenever it opens the shard. So the manifest is gone once any other program has had the shard open,
and that program's writes are never taken for damage.
"""

import json
import os
from pathlib import Path
from typing import Any

from cbr_backends import checksums
from cbr_backends.folder import LITTER, files_in, replace_file

CONFIG = "edge_config.json"
_KEY = "cbr_manifest"


def _names(shard: Path) -> set[str]:
    paths = (Path(name.lstrip("/")) for name, _ in files_in(shard))
    relevant = (x for x in paths if not any(y in LITTER or y.startswith(".") for y in x.parts))
    return {path.as_posix() for path in relevant if not path.name.startswith(CONFIG)}


def _config(shard: Path) -> dict[str, Any] | None:
    """None if it is missing, or not as it was written."""
    try:
        config = dict(json.loads((shard / CONFIG).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return None if checksums.is_altered(config) else config


def write(shard: Path, points: int) -> None:
    """Call it once the shard is closed."""
    files = {}
    for name in sorted(_names(shard)):
        with (shard / name).open("r+b") as file:
            # After a power cut, the file must be what the manifest says. On macOS, writing the
            # manifest then empties the drive's cache once for all of them.
            os.fsync(file.fileno())
        files[name] = checksums.of_file(shard / name)
    config = json.loads((shard / CONFIG).read_bytes())
    config[_KEY] = {"points": points, "files": files}
    replace_file(shard / CONFIG, json.dumps(checksums.signed(config)))


class Manifest:
    """The manifest of a shard that is not open. After a crash there is none: `exists` is false."""

    def __init__(self, shard: Path) -> None:
        self._shard = shard
        self._config = _config(shard)
        self._listed = (self._config or {}).get(_KEY)
        self.exists = self._listed is not None
        self.points: int | None = self._listed["points"] if self._listed else None

    def faults(self) -> dict[str, str]:
        """By a file's path in the shard, what is wrong with it."""
        if self._config is None:
            return {CONFIG: "has changed" if (self._shard / CONFIG).exists() else "is missing"}
        if self._listed is None:
            return {}
        expected = self._listed["files"]
        present = _names(self._shard)
        wrong = dict.fromkeys(sorted(expected.keys() - present), "is missing")
        for name in sorted(present):
            if name not in expected:
                wrong[name] = "does not belong there"
            elif checksums.of_file(self._shard / name) != expected[name]:
                wrong[name] = "has changed"
        return wrong

    def withdraw(self) -> None:
        """Call it before Edge opens the shard, which changes files even if nothing is written."""
        if self._config and self.exists:
            rest = {name: value for name, value in self._config.items() if name != _KEY}
            replace_file(self._shard / CONFIG, json.dumps(checksums.signed(rest)))
