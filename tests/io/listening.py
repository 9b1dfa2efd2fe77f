import cbr
from cbr.frontend import warnings_to


def read(path, **keywords):
    """The records, and all that was said of them."""
    said = []
    with warnings_to(said.append):
        return cbr.read(path, **keywords), " ".join(said)
