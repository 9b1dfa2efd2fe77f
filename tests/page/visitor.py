"""A service on a thread of this process, and someone at its page."""

import asyncio
import functools
import threading
from pathlib import Path

import pytest
import uvicorn
from playwright.sync_api import expect

import cbr
from cbr.service import access, app, server
from tests.backends.real import until
from tests.samples import BATTLES
from tests.service.clients import bearer

AXE = Path(__file__).with_name("node_modules") / "axe-core" / "axe.min.js"
BATTLE = {"opponent_race": "zerg", "army_size": 41, "enemy_size": 90, "terrain": "hills"}
expect.set_options(timeout=15_000)


@functools.cache
def battles():
    return cbr.read(BATTLES)


def token(*given, **claims):
    return bearer(*given, **{"exp": 4e9} | claims)["authorization"].split()[1]


class Service:
    """A request whose path ends with `held` waits for as long as that is so."""

    def __init__(self, base, key):
        self._app = app.create(base, key and access.Verifier.of(key))
        self._socket = server.listen("127.0.0.1", 0, guarded=False)
        self.url, self.held, self.paths = server.address(self._socket), (), []
        settings = {"log_level": "error", "lifespan": "off", "interface": "asgi3"}
        self._server = uvicorn.Server(uvicorn.Config(self._serve, **settings))
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))

    async def _serve(self, scope, receive, send):
        self.paths.append(scope["path"])
        while scope["path"].endswith(self.held):
            await asyncio.sleep(0.01)
        await self._app(scope, receive, send)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.held, self._server.should_exit = (), True
        self._thread.join()


class Visitor:
    """A Playwright page. It must raise no error, and ask no other host for anything."""

    def __init__(self, browser, url, width=1300, at=""):
        self.page = browser.new_page(viewport={"width": width, "height": 800})
        self._downloads = browser.downloads
        self._home, self._errors, self._asked = url, [], []
        self.page.set_default_timeout(15_000)
        self.page.on("pageerror", lambda error: self._errors.append(error))
        self.page.on("request", lambda request: self._asked.append(request.url))
        self.page.goto(f"{url}/{at}")

    def __getattr__(self, name):
        return getattr(self.page, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()
        assert not self._errors, [error.stack for error in self._errors]
        assert all(x.removeprefix("blob:").startswith((self._home, "data:")) for x in self._asked)

    def open_fragment(self, fragment):
        """Changes the address after its "#". The caller waits for what the page then shows."""
        # In Firefox, Playwright's `goto` sometimes times out when only the fragment changes.
        self.evaluate("(fragment) => { location.hash = fragment }", fragment)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).and_(
            self.locator("input, textarea, select")
        )

    def fill(self, values):
        for label, value in values.items():
            self.field(label).last.fill(str(value))

    def button(self, name):
        return self.get_by_role("button", name=name, exact=True).first

    def press(self, name):
        self.button(name).click()

    def download(self, name):
        def files():
            self.wait_for_timeout(10)
            return [x for x in self._downloads.iterdir() if x.suffix in ("", ".toml")]

        self.press(name)
        until(lambda: any(file.stat().st_size for file in files()), 15)
        return files()[0].read_text()

    def follow(self, name):
        self.get_by_role("link", name=name, exact=True).first.click()

    def unfold(self, summary):
        self.locator("summary", has_text=summary).first.click()

    def part(self, name):
        return self.get_by_role("region", name=name, exact=True)

    def rows(self, name):
        return self.get_by_role("table", name=name, exact=True).locator("tbody tr")

    @property
    def dialog(self):
        return self.get_by_role("dialog").last

    @property
    def alert(self):
        return self.get_by_role("alert").last

    @property
    def cards(self):
        return self.locator(".matches > li")

    def shows(self, text):
        expect(self.get_by_text(text).filter(visible=True).first).to_be_visible()

    def settle(self):
        expect(self.locator("nav")).to_be_attached()
        expect(self.locator("[aria-busy=true], progress")).to_have_count(0)

    def sign_in(self, pasted):
        self.field("Token").fill(pasted)
        self.press("Use token")

    def serious_faults(self):
        if not AXE.exists():
            pytest.skip("axe-core is absent; run npm install in tests/page")
        self.settle()
        if not self.evaluate("() => 'axe' in window"):
            self.evaluate(f"() => {{ {AXE.read_text()} }}")
        found = self.evaluate("() => axe.run({ resultTypes: ['violations'] })")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], each["nodes"][0]["html"]) for each in serious]
