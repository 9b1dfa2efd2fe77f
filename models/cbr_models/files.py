"""A model's files, in a folder or on the Hugging Face hub."""

import contextlib
import hashlib
import json
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from cbr.errors import InputError, Unavailable, printable, show

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = ("config.json", "tokenizer_config.json", "sentence_bert_config.json")
_POOLING = "1_Pooling/config.json"
_MODULES = "modules.json"
# In a graph's bytes: the key "location" of a tensor's external data, and the length of its value.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
# The lengths that sentence-transformers trained these on. Their ONNX copies do not record them.
_TRAINED_LENGTHS = {
    "all-MiniLM-L6-v2": 256,
    "all-MiniLM-L12-v2": 128,
    "all-mpnet-base-v2": 384,
    "paraphrase-multilingual-MiniLM-L12-v2": 128,
}


def _weights(graph: Path) -> list[Path]:
    """The files beside a graph that hold its tensors. onnxruntime reads none outside its folder."""
    if not graph.stat().st_size:
        return []
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        names = {content[x.end() : x.end() + x[1][0]] for x in _LOCATION.finditer(content)}
    paths = (Path(os.fsdecode(name)) for name in sorted(names))
    return [graph.parent / x for x in paths if not x.is_absolute() and ".." not in x.parts]


def _graph(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of the named graphs that the folder has. None if it has none, or no tokenizer."""
    if not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _fetch(model: str, name: str, revision: str | None) -> bool:
    """False if the hub says that there is no such file. Any other failure is raised."""
    import huggingface_hub as hub

    try:
        hub.hf_hub_download(model, name, revision=revision)
    except hub.errors.LocalEntryNotFoundError as error:
        # It is raised for an outage, and also for a mirror's bare 404.
        cause = error.__cause__
        if not isinstance(cause, hub.errors.HfHubHTTPError) or cause.response.status_code != 404:
            raise cause or error from None
        return False
    except hub.errors.EntryNotFoundError:
        return False
    return True


def _download(model: str, names: tuple[str, ...], revision: str | None) -> Path:
    """A cached copy is used as it is, so that a model never changes under a base."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(model, "tokenizer.json", revision=revision)
    if isinstance(cached, str) and _graph(Path(cached).parent, names):
        folder = Path(cached).parent
    else:
        folder = Path(hub.hf_hub_download(model, "tokenizer.json", revision=revision)).parent
        for name in (*_SETTINGS, _POOLING, *names):  # A graph in the cache vouches for the rest.
            if _fetch(model, name, revision) and name in names:
                break
    graph = _graph(folder, names)
    if graph is None:
        return folder
    for path in _weights(graph):
        if not path.is_file():
            hub.hf_hub_download(model, path.relative_to(folder).as_posix(), revision=folder.name)
    return folder


@contextlib.contextmanager
def _from_hub(model: str, revision: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's errors share no base class.
        cause = printable(str(error).partition("\n")[0][:200])
        at = f" at the revision {show(revision)}" if revision else ""
        raise Unavailable(
            f"The model {show(model)} is not a folder, and the hub did not give it{at} "
            f"({cause}). Check the name and the connection, or pass an encoder object."
        ) from error


@attrs.frozen
class ModelFiles:
    name: str
    folder: Path
    graph: Path
    commit: str | None
    """None unless the model is from the hub."""

    @classmethod
    def find(cls, model: str, file: str | None = None, revision: str | None = None) -> "ModelFiles":
        folder, commit = Path(model).expanduser(), None
        names = (file,) if file else _GRAPHS
        if not folder.is_dir():
            with _from_hub(model, revision):
                if model.count("/") != 1 or model[0] in "./~":
                    raise FileNotFoundError("a hub name looks like owner/model")
                folder = _download(model, names, revision)
            commit = folder.name
        elif revision:
            raise InputError(
                f"The model {show(model)} is a folder, so it has no revision {show(revision)}. "
                "Remove revision, or name a model on the hub."
            )
        if (graph := _graph(folder, names)) is None:
            raise Unavailable(
                f"The model {show(model)} needs tokenizer.json and {' or '.join(names)}."
            )
        return cls(model, folder, graph, commit)

    def get(self, name: str) -> Path | None:
        """Another file of the model, from the same commit. None if the model has no such file."""
        if Path(name).anchor or ".." in Path(name).parts:
            return None
        if self.commit:
            import huggingface_hub as hub

            with _from_hub(self.name):
                # The cache also remembers that a file does not exist.
                if hub.try_to_load_from_cache(self.name, name, revision=self.commit) is None:
                    _fetch(self.name, name, self.commit)
        return self.folder / name if (self.folder / name).is_file() else None

    def modules(self) -> Path | None:
        """A model that declares no pooling has no layers after it, so the hub is not asked."""
        if self.commit and not self.pooling():
            return None
        return self.get(_MODULES)

    def _settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}
        except (OSError, ValueError, TypeError) as error:
            raise Unavailable(f"Cannot load {path}: {error}") from None

    def max_length(self) -> int:
        """The length that the model was made for. The one in tokenizer.json is often shorter."""
        model, tokenizer, sentences = map(self._settings, _SETTINGS)
        origin = str(model.get("_name_or_path", "")).rstrip("/").rpartition("/")[2]
        limits = [tokenizer.get("model_max_length"), model.get("max_position_embeddings")]
        hard = min((limit for limit in limits if limit and limit < 1_000_000), default=512)
        return int(sentences.get("max_seq_length") or _TRAINED_LENGTHS.get(origin) or hard)

    def pooling(self) -> dict[str, Any]:
        return self._settings(_POOLING)

    def fingerprint(self, known: str | None = None) -> str:
        """The digests of the graph and its weights.

        `known` is the fingerprint that a base remembers. If that is the graph's digest alone, it
        stays so.
        """
        graph = digest(self.graph)
        if graph == known:
            return graph
        return "-".join([graph, *(digest(x) for x in _weights(self.graph) if x.is_file())])


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
