import pytest

from cbr.retention import capacity


@pytest.fixture
def forgetful(monkeypatch):
    """Has outcomes summed after a few, as they are after hundreds."""
    monkeypatch.setitem(capacity.RECALLED, "outcome", 6)
    monkeypatch.setitem(capacity.RECALLED, "retained", 6)
    monkeypatch.setattr(capacity, "_SPARE", 2)
