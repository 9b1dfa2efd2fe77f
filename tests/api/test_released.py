import pytest

from tests.api import surface
from tests.samples import ROOT


@pytest.mark.parametrize("release", ["4805cef"])
@pytest.mark.slow
def test_all_that_a_release_exported_is_still_there(release):
    """The list is never made anew: it stands for the programs that users have written."""
    promised = (ROOT / "tests" / "fixtures" / f"api-{release}.txt").read_text().splitlines()
    assert sorted(set(promised) - surface.lines()) == []
