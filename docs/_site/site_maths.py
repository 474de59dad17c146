"""Draws each formula as SVG, so that it needs no font or script and shrinks to fit a phone."""

from xml.etree import ElementTree

import ziamath
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

_log = logging.getLogger(__name__)
_SIZE = 17  # In pixels, beside text of 16.


def write_svg(writer: HTML5Translator, node: nodes.Element) -> None:
    """Writes an inline or a displayed formula."""
    latex = node.astext().strip()
    displayed = isinstance(node, nodes.math_block)
    formula = ziamath.Latex(latex, size=_SIZE, inline=not displayed, margin=0.5)
    if "\\" in "".join(formula.mathml.itertext()):  # An unknown command is passed on as text.
        _log.warning("Unknown LaTeX command in %s", latex, location=node)
    svg = formula.svgxml()
    svg.set("class", "formula displayed" if displayed else "formula")
    svg.set("role", "img")
    svg.set("aria-label", latex)
    svg.set("style", f"vertical-align: {formula.getyofst():.1f}px")
    writer.body.append(ElementTree.tostring(svg, encoding="unicode"))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    ziamath.config.svg2 = False  # Plain paths, since symbols' ids would repeat within a page.
    ziamath.config.precision = 2
    app.add_html_math_renderer("svg", (write_svg, None), (write_svg, None))
