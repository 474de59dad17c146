"""The site's settings. From the repository's root, this builds it:

    sphinx-build -W -c docs . site

The source is the whole repository, so a relative link means the same here as on a code host.
"""

import sys
from pathlib import Path

import coopenv

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "coopenv"
author = "The coopenv developers"
release = coopenv.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
    "site_board",
    "site_contents",
    "site_definitions",
    "site_maths",
    "site_reference",
]
root_doc = "docs/index"
source_suffix = {".md": "markdown", ".py": "markdown"}
include_patterns = ["*.md", "docs/**.md", "coopenv/**.md", "leaderboard/**.md"]
exclude_patterns = [".*", "site"]

myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 4
smartquotes = False  # Quotes and the dashes of flags must stay as they are typed.

default_role = "py:obj"  # A `name` in a docstring is code, and a link if the reference has it.
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
maximum_signature_line_length = 80
napoleon_attr_annotations = False  # site_reference.py adds the types, in a short form.
napoleon_use_ivar = True
toc_object_entries = False

html_theme = "furo"
html_title = f"coopenv {release}"
templates_path = ["_site/templates"]
html_sidebars = {
    "**": [
        "sidebar/brand.html",
        "sidebar/search.html",
        "sidebar/scroll-start.html",
        "board-link.html",
        "sidebar/navigation.html",
        "sidebar/scroll-end.html",
    ]
}
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_extra_path = ["_site/root"]
html_copy_source = False
html_show_copyright = False
html_show_search_summary = False  # A page that was opened as a file may not fetch the others.
html_search_scorer = str(Path(__file__).parent / "_site" / "scorer.js")
html_math_renderer = "svg"
