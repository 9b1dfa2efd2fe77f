"""Whether a shard is fit to be opened. Nothing in it is changed."""

from collections.abc import Iterator
from pathlib import Path

from cbr_backends import shard_files, shard_log
from cbr_backends.manifest import Manifest

# Edge would take a shard without these for a new and empty one.
_NEEDED = ("segments/*/segment.json", "wal/*-[0-9]*")


def _disagreements(shard: Path) -> Iterator[str | None]:
    flushed = -1
    for segment in shard_files.segments(shard):
        yield segment.fault(lambda after: sum(1 for _ in shard_log.changes(shard, after)))
        flushed = max(flushed, segment.version)
    yield shard_log.fault(shard, flushed)


def faults(shard: Path, manifest: Manifest) -> list[str]:
    """What is wrong, in words. Without a manifest, each stored record is read to find out."""
    wrong = manifest.faults()
    if not wrong:
        wrong = {part: "is missing" for part in _NEEDED if not any(shard.glob(part))}
    messages = [f"{shard.name}/{name} {fault}" for name, fault in wrong.items()]
    if not manifest.exists:
        messages += filter(None, _disagreements(shard))
    return messages
