"""Whether a shard is fit to be opened. Nothing in it is changed."""

from pathlib import Path

from cbr_backends import shard_files
from cbr_backends.manifest import Manifest

# Edge would take a shard without these for a new and empty one.
_NEEDED = ("segments/*/segment.json", "wal/*-[0-9]*")


def faults(shard: Path, manifest: Manifest, *, closed: bool) -> list[str]:
    """What is wrong, in words. Without a manifest, each stored record is read to find out."""
    wrong = manifest.faults()
    if not wrong:
        wrong = {part: "is missing" for part in _NEEDED if not any(shard.glob(part))}
    found = [f"{shard.name}/{name} {fault}" for name, fault in wrong.items()]
    if not manifest.exists:
        found += filter(None, (x.fault(closed=closed) for x in shard_files.segments(shard)))
    return found
