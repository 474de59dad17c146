"""Builds the manual as a site, and uses it in a browser as a new user would."""

import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from coopenv.tasks.catalogue import TASKS

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("site")]

ROOT = Path(__file__).parents[1]


class Page(HTMLParser):
    """Holds a page's links, the addresses of what it loads, and its anchors."""

    def __init__(self, path):
        super().__init__()
        self.links, self.loaded, self.anchors = [], [], {""}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        found = [urlsplit(value) for name, value in attributes if name in ("href", "src")]
        (self.links if tag == "a" else self.loaded).extend(found)
        self.anchors |= {value for name, value in attributes if name == "id"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", "docs", ".", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def visit(site):
    """Gives a function that opens a page of the site on a phone."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 360, "height": 740})

        def visit(address):
            tab.goto(f"{site.as_uri()}/{address}")
            return tab

        yield visit


def test_the_site_is_whole_and_needs_no_network(site):
    pages = {path: Page(path) for path in site.rglob("*.html")}
    assert [url for page in pages.values() for url in page.loaded if url.netloc] == []
    board = site / "leaderboard" / "index.html"  # Its script reads the address's fragment.
    broken = []
    for path, page in pages.items():
        for url in page.links + page.loaded:
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            has_anchor = target not in pages or unquote(url.fragment) in pages[target].anchors
            if not (url.scheme or (target.exists() and (has_anchor or target == board))):
                broken.append((path.name, url.geturl()))
    assert broken == []


@pytest.mark.parametrize(
    ("name", "definition"),
    [
        ("link_failure", "probability"),
        ("max_cycles", "rounds"),
        ("refit", "prior"),
        ("hidden-v0", "z is hidden"),
        ("coop-kernel-ucb", "clique"),
    ],
)
def test_a_search_leads_to_the_definition_first(visit, name, definition):
    tab = visit(f"search.html?q={name}")
    first = tab.locator("ul.search li a").first
    assert first.inner_text() == name
    first.click()
    assert definition in tab.locator("tr:has(:target), p:has(> :target)").first.inner_text()


def test_the_index_has_every_task(visit):
    listed = visit("genindex.html").locator(".genindex-section").all_inner_texts()
    assert [task for task in TASKS if task not in "".join(listed)] == []


def test_the_tutorial_follows_installing_and_its_blocks_can_be_copied(visit):
    assert visit("docs/installing.html").locator("a.next-page .title").inner_text() == "Tutorial"
    tab = visit("docs/tutorial.html")
    assert tab.locator("a.next-page .title").inner_text() == "Write your own algorithm"
    assert tab.locator("button.copybtn").count() == tab.locator("div.highlight").count() > 0


def test_equations_fit_a_phone(visit, site):
    pages = [page for page in site.glob("docs/**/*.html") if "displayed" in page.read_text("utf-8")]
    assert pages
    for page in pages:
        for formula in visit(page.relative_to(site)).locator("svg.formula").all():
            box = formula.bounding_box()
            assert box["x"] + box["width"] <= 360, formula.get_attribute("aria-label")


def test_the_reference_gives_types_defaults_and_equations(visit, site):
    make = visit("docs/reference/coopenv.html").locator("#make").inner_text()
    assert (
        "link_failure (float, default 0.0)" in make
        and "<factory>" not in visit("docs/reference/coopenv.html").content()
    )
    coop = visit("docs/reference/baselines.html").locator("#coopkernelucb")
    assert "beta" in coop.locator("dt").first.inner_text()
    assert "kernel-ucb.html" in coop.get_by_text("its page").locator("..").get_attribute("href")


def test_an_example_is_a_page(visit):
    assert "def " in visit("examples/fit_lengthscales.html").locator("pre").inner_text()
