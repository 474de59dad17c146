"""Puts the leaderboard's own page in the site, with the files that it links."""

import shutil

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri

_PAGE = "leaderboard/index.html"
_WAY_BACK = '<p style="margin: 1em"><a href="../docs/index.html">← The manual</a></p>'


def link_board(app: Sphinx, document: nodes.document) -> None:
    """Makes a link to the page open it, where Sphinx would offer a lone copy to download."""
    for link in list(document.findall(addnodes.download_reference)):
        path, _, anchor = link["reftarget"].partition("#")
        if path.endswith("index.html"):
            address = relative_uri(app.env.docname, _PAGE) + (anchor and f"#{anchor}")
            link.replace_self(nodes.reference("", link.astext(), refuri=address))


def copy_board(app: Sphinx, error: Exception | None) -> None:
    """Copies the page and its tables."""
    if error or app.builder.format != "html":
        return
    source = app.srcdir / "leaderboard"
    for file in [*source.rglob("README.md"), *source.rglob("scores.*")]:
        copy = app.outdir / file.relative_to(app.srcdir)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    page = (app.srcdir / _PAGE).read_text("utf-8")
    (app.outdir / _PAGE).write_text(page.replace("<body>", f"<body>{_WAY_BACK}", 1), "utf-8")


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", link_board, priority=100)  # Before downloads are collected.
    app.connect("build-finished", copy_board)
