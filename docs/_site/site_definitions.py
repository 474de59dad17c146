"""Gives each keyword and id an anchor, an entry in the index, and first place in a search.

A name is defined by a row of a table whose first column is headed "keyword", "option" or "id", by a
heading that has a baseline's id as code, or by its entry in a public docstring.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.domains import Domain
from sphinx.roles import XRefRole
from sphinx.util.nodes import make_id, make_refnode

import baselines

_KINDS = {"keyword", "option", "id"}
_FIRST, _ORDINARY = 0, 1  # Sphinx's priorities in a search.


class Definition(NamedTuple):
    name: str
    kind: str
    page: str
    anchor: str


class Definitions(Domain):
    """Collects the definitions as pages are read. The role {defined:name}`x` links to one."""

    name = "defined"
    label = "Definitions"
    roles = {"name": XRefRole(innernodeclass=nodes.inline, warn_dangling=True)}  # noqa: RUF012

    @property
    def by_page(self) -> dict[str, list[Definition]]:
        pages: dict[str, list[Definition]] = self.data.setdefault("pages", {})
        return pages

    def process_doc(self, env: Any, docname: str, document: nodes.document) -> None:
        self.by_page[docname] = []
        index = env.get_domain("index").entries.setdefault(docname, [])
        found = [*_in_tables(document), *_in_headings(document), *_in_docstrings(document)]
        for name, kind, node in found:
            anchor = make_id(env, document, term=name)
            node["ids"].append(anchor)
            document.ids[anchor] = node
            index.append(("single", f"{name}; {kind}", anchor, "", None))
            self.by_page[docname].append(Definition(name, kind, docname, anchor))

    def clear_doc(self, docname: str) -> None:
        self.by_page.pop(docname, None)

    def best(self) -> dict[str, Definition]:
        """Returns one definition of each name: the manual's, or else the first docstring's."""
        every = [one for page in self.by_page.values() for one in page]
        every.sort(key=lambda one: (one.page.startswith("docs/reference/"), one.kind != "id"))
        return {one.name: one for one in reversed(every)}

    def resolve_xref(self, env: Any, page: str, builder: Any, *link: Any) -> nodes.reference | None:
        _, name, _, text = link
        one = self.best().get(name)
        return one and make_refnode(builder, page, one.page, one.anchor, text)

    def resolve_any_xref(self, *link: Any) -> list[Any]:
        return []

    def get_objects(self) -> Iterator[tuple[str, str, str, str, str, int]]:
        best = self.best()
        for page in self.by_page.values():
            for one in page:
                priority = _FIRST if one == best[one.name] else _ORDINARY
                yield one.name, one.name, one.kind, one.page, one.anchor, priority


def _in_tables(document: nodes.document) -> Iterator[tuple[str, str, nodes.Element]]:
    for table in document.findall(nodes.table):
        heading, *cells = (row.children[0] for row in table.findall(nodes.row))
        if (kind := heading.astext()) in _KINDS:
            for cell in cells:
                for code in cell.findall(nodes.literal):
                    if name := re.match(r"\w[\w-]*", code.astext()):
                        yield name[0], kind, code


def _in_headings(document: nodes.document) -> Iterator[tuple[str, str, nodes.Element]]:
    for heading in document.findall(nodes.title):
        for code in heading.findall(nodes.literal):
            if code.astext() in baselines.policy_ids():
                yield code.astext(), "id", heading.parent


def _in_docstrings(document: nodes.document) -> Iterator[tuple[str, str, nodes.Element]]:
    for entry in document.findall(addnodes.desc):
        if entry["objtype"] in ("function", "class"):
            owner = next(entry.findall(addnodes.desc_name)).astext()
            for fields in entry.children[-1].children:
                if isinstance(fields, nodes.field_list):
                    for name in fields.findall(addnodes.literal_strong):
                        yield name.astext(), f"in {owner}", name


def setup(app: Sphinx) -> None:
    app.add_domain(Definitions)
