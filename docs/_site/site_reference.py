"""Fills the pages of docs/reference/ from each package's `__all__`, and from the command."""

import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from typing import Any

import typer
from numpy.typing import ArrayLike
from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.util.inspect import stringify_signature
from sphinx.util.typing import stringify_annotation

import baselines
import coopenv
from leaderboard import cli

_FOLDER = "docs/reference/"
_ALIASES = {
    "ArrayLike": ArrayLike,
    "BoolArray": coopenv.BoolArray,
    "FloatArray": coopenv.FloatArray,
    "IndexArray": coopenv.IndexArray,
}


def fill_page(app: Sphinx, page: str, source: list[str]) -> None:
    """Appends the generated part to a page of the reference."""
    if page.startswith(_FOLDER):
        name = page.removeprefix(_FOLDER)
        source[0] += "\n" + "\n\n".join(commands() if name == "cli" else public_names(name))
        app.env.note_reread()  # The code may have changed while the page has not.


def public_names(package: str) -> Iterator[str]:
    """Yields Markdown with a heading and the docstring of each name in the package's `__all__`."""
    module = importlib.import_module(package)
    yield f"```{{py:currentmodule}} {package}\n```"
    if module is baselines:
        yield "## Ids\n\n| policy | class | what it is |\n|---|---|---|\n" + "\n".join(
            f"| `{name}` | {{py:class}}`{type(baselines.make(name)).__name__}` "
            f"| {_escaped(baselines.policy_summary(name))} |"
            for name in baselines.policy_ids()
        )
    sections: dict[str, list[str]] = {"Functions": [], "Classes": [], "Other names": []}
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if inspect.isfunction(value):
            section, rst = "Functions", f".. autofunction:: {name}"
            if hasattr(value, "__signature__"):  # Autodoc would seek its defaults in the source.
                rst += stringify_signature(value.__signature__, show_annotation=False)
        elif inspect.isclass(value):
            section, rst = "Classes", f".. autoclass:: {name}\n   :members:"
            if any(base.__name__ in module.__all__ for base in value.__bases__):
                rst += "\n   :show-inheritance:"
        elif inspect.ismodule(value):
            section, rst = "Other names", f".. automodule:: {value.__name__}\n   :members:"
            rst += f"\n\n.. currentmodule:: {package}"
        else:
            section, rst = "Other names", f".. py:data:: {name}\n   :value: {value!r}"
            rst += f"\n\n   {_doc_comment(package, name)}"
        sections[section].append(f"### {name}\n\n```{{eval-rst}}\n{rst}\n```")
    for section, entries in sections.items():
        if entries:
            yield from [f"## {section}", *entries]


def link_algorithm(app: Sphinx, what: str, name: str, value: Any, _: Any, lines: list[str]) -> None:
    """Links a baseline's class to the page with its equations, which defines its id."""
    for policy in baselines.policy_ids():
        if type(baselines.make(policy)) is value:
            link = f":defined:name:`its page <{policy}>`"
            lines[1:1] = ["", f"Its id is ``{policy}``, and {link} has its rule and equations."]


def add_types(app: Sphinx, what: str, name: str, value: Any, _: Any, lines: list[str]) -> None:
    """Puts each keyword's type and default, from the signature, beside its description."""
    described = re.findall(r"(?m)^:(param|ivar) (\w+):", "\n".join(lines))
    parameters = inspect.signature(value).parameters if described else {}
    for field, keyword in described:
        if (parameter := parameters.get(keyword)) and parameter.annotation is not parameter.empty:
            text = f"``{_short_type(parameter.annotation)}``"
            if isinstance(parameter.default, bool | int | float | str | None):
                text += f", default ``{parameter.default!r}``"
            at = next(i for i, line in enumerate(lines) if line.startswith(f":{field} {keyword}:"))
            lines.insert(at, f":{'type' if field == 'param' else 'vartype'} {keyword}: {text}")


def _short_type(annotation: Any) -> str:
    """Returns a type without its modules, and with our names for arrays."""
    text = stringify_annotation(annotation)
    for name, alias in _ALIASES.items():
        text = text.replace(stringify_annotation(alias), name)
    return re.sub(r"\b(\w+\.)+(?=\w)", "", text)


def show_empty_dicts(app: Sphinx, *event: Any) -> tuple[str | None, str | None]:
    """Shows the default of a dataclass's dict, which Python's own signature hides."""
    *_, signature, returns = event
    return signature and signature.replace("<factory>", "{}"), returns


def escape_bars(app: Sphinx, what: str, name: str, value: Any, _: Any, lines: list[str]) -> None:
    """Keeps |x| in a docstring a norm, where reStructuredText would read a substitution."""
    literal_past: int | None = None  # In a literal block, the indent of the line that opened it.
    for i, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        if line and (literal_past is None or indent <= literal_past):
            lines[i] = re.sub(r"(`[^`]*`)|\|", lambda m: m[1] or r"\|", line)
            literal_past = indent if line.endswith("::") else None


def skip_field(app: Sphinx, what: str, name: str, value: Any, *_: Any) -> bool | None:
    """Leaves out a named tuple's fields, which its docstring describes."""
    return str(value.__doc__).startswith("Alias for field number") or None


def commands() -> Iterator[str]:
    """Yields Markdown with the help of the command and of each subcommand."""
    root: Any = typer.main.get_command(cli.app)
    named = {"coopenv": root} | {f"coopenv {name}": sub for name, sub in root.commands.items()}
    for name, command in named.items():
        context = typer.Context(command, info_name=name)
        yield f"## {name}\n\n```{{program}} {name}\n```\n\n{_escaped(command.help)}"
        yield f"```text\n{command.get_usage(context)}\n```"
        panels: dict[str | None, list[str]] = {None: []}
        for parameter in command.params:
            if record := parameter.get_help_record(context):
                flag, text = record
                if parameter.param_type_name == "argument":
                    flag, text = parameter.metavar, parameter.help
                entry = f"```{{option}} {flag.replace(' / ', ', ')}\n{_escaped(text)}\n```"
                panels.setdefault(parameter.rich_help_panel, []).append(entry)
        for panel, entries in panels.items():
            yield from [f"```{{rubric}} {panel}\n```", *entries] if panel else entries


def _doc_comment(package: str, name: str) -> str:
    """Returns the `#:` comment above a constant, in the module of the package that defines it."""
    return " ".join(
        line
        for path, module in list(sys.modules.items())
        if path.startswith(f"{package}.") and name in vars(module)
        for line in ModuleAnalyzer.for_module(path).find_attr_docs().get(("", name), [])
    )


def _escaped(text: str) -> str:
    """Returns plain text as Markdown that shows it unchanged. Code in backticks stays code."""
    return re.sub(r"(`[^`]*`)|([][\\*_<>|$:-])", lambda m: m[1] or "\\" + m[2], text)


def setup(app: Sphinx) -> None:
    app.connect("source-read", fill_page)
    app.connect("autodoc-process-docstring", escape_bars)
    app.connect("autodoc-process-docstring", link_algorithm)
    app.connect("autodoc-process-docstring", add_types, priority=600)  # After Napoleon.
    app.connect("autodoc-process-signature", show_empty_dicts)
    app.connect("autodoc-skip-member", skip_field)
