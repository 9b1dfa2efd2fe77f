import contextlib

import pytest

import cbr
from tests.backends import real
from tests.page.visitor import Service, Visitor, battles
from tests.samples import SKIRMISH


@pytest.fixture
def visit(browser, servers):
    """Serves a new base, and opens its page. With a real Qdrant at hand, the base is kept there."""

    def visit(schema=SKIRMISH, cases=None, *, key=None, width=1300, at="", **keywords):
        location = ":memory:"
        if real.SETUPS:
            location = stack.enter_context(servers.backend(real.SETUPS[0], schema, **keywords))
        base = stack.enter_context(cbr.open(location, schema, **keywords))
        base.add(battles() if cases is None else cases)
        service = stack.enter_context(Service(base, key))
        page = stack.enter_context(Visitor(browser, service.url, width, at))
        page.base, page.service = base, service
        return page

    with contextlib.ExitStack() as stack:
        yield visit
