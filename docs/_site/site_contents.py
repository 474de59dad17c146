"""Makes the sidebar from the links of index.md, and a page of each Python file that is linked."""

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config


def include_linked_code(app: Sphinx, config: Config) -> None:
    """Adds to the site's sources each Python file that the manual links, such as an example."""
    for page in [app.srcdir / "README.md", *app.srcdir.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\(([\w./]+\.py)\)", page.read_text("utf-8")):
            file = (page.parent / link).resolve()
            config.include_patterns.append(file.relative_to(app.srcdir).as_posix())


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """Gives each section of the index a hidden table of contents, with the pages that it links."""
    if page == app.config.root_doc:
        for caption, text in re.findall(r"(?ms)^## (.*?)$(.*?)(?=^## |\Z)", source[0]):
            links = re.findall(r"(?m)^- \[([^]]+)\]\(([^)]+)\.md\)", text)
            entries = "\n".join(f"{title} <{target}>" for title, target in links)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"
    elif not page.startswith("docs/"):
        # Such a page is reached by a link alone, and neither by Next nor by a search.
        app.env.metadata[page] |= {"orphan": True, "nosearch": True}


def show_code(app: Sphinx, page: str, source: list[str]) -> None:
    """Turns a Python file into Markdown that shows it."""
    if Path(app.env.doc2path(page)).suffix == ".py":
        source[0] = f"# `{page}.py`\n\n`````python\n{source[0]}`````\n"


def setup(app: Sphinx) -> None:
    app.connect("config-inited", include_linked_code)
    app.connect("source-read", add_contents)
    app.connect("source-read", show_code)
