"""Finding the user's modules by their `import` statements, and telling them from libraries."""

import ast
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

STDLIB = sysconfig.get_path("stdlib")
_DEPENDENCIES = {"cloudpickle", "gymnasium", "networkx", "numpy", "pandas", "pettingzoo", "scipy"}
_COMMON = {"coopenv", "baselines", "leaderboard", *_DEPENDENCIES, *sys.stdlib_module_names}


@dataclass
class Modules:
    """What some code imports, however indirectly, and inside functions too.

    Attributes:
        folders: where Python is to look before `sys.path`, as it does beside a script.
        paths: the file of each of the user's modules, by name.
        texts: their contents, by name.
        libraries: the names that they import from anywhere else but the standard library.
    """

    folders: list[str] = field(default_factory=list)
    paths: dict[str, str] = field(default_factory=dict)
    texts: dict[str, bytes] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)

    def add(self, name: str) -> None:
        """Takes in a module and its parents, from where Python would import them."""
        parts = name.split(".")
        if parts[0] in sys.stdlib_module_names or parts[0] in ("", "__main__"):
            return
        spec = find_own(parts[0], self.folders)
        if spec is None:
            self.libraries.add(name)
        depth = 1
        while spec is not None:
            if spec.origin and _is_source(spec.origin):
                self.add_file(".".join(parts[:depth]), Path(spec.origin))
            elif spec.origin:  # Compiled code cannot be imported twice, so it counts as a library.
                self.libraries.add(name)
            if depth == len(parts):
                return
            spec = PathFinder.find_spec(parts[depth], _places(spec))
            depth += 1

    def add_file(self, name: str, path: Path) -> None:
        """Takes in a module of the user's, and what it imports."""
        if name in self.paths:
            return
        self.paths[name] = str(path.absolute())
        self.texts[name] = path.read_bytes()
        # Python's cache misses an edit that keeps a file's size and the second of its date.
        cached = Path(importlib.util.cache_from_source(path))
        with suppress(OSError):
            if cached.stat().st_mtime_ns <= path.stat().st_mtime_ns:
                cached.unlink()
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        with suppress(SyntaxError, ValueError):  # Importing it will give the user the full error.
            for imported in _imports(ast.parse(self.texts[name]), package):
                self.add(imported)

    def copied_to(self, folder: Path) -> "Modules":
        """Writes the user's modules into a folder, for a machine that does not have them."""
        paths = {}
        for name, text in self.texts.items():
            path = folder.joinpath(*name.split("."))
            is_package = self.paths[name].endswith("__init__.py")
            path = path / "__init__.py" if is_package else path.with_suffix(".py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
            paths[name] = str(path)
        return Modules([str(folder)], paths, self.texts, self.libraries)

    def are_on_disk(self) -> bool:
        """Returns whether this machine has the same files at the same paths."""
        files = ((Path(path), self.texts[name]) for name, path in self.paths.items())
        return all(os.access(path, os.R_OK) and path.read_bytes() == text for path, text in files)


def find_own(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    """Returns the top-level module that Python would import, if it is the user's."""
    if is_common(name):
        return None
    spec = PathFinder.find_spec(name, [*folders, *sys.path])
    with suppress(ImportError, ValueError):  # An editable install has a finder of its own.
        spec = spec or importlib.util.find_spec(name)
    if spec is None:
        return None
    place = next(iter(_places(spec)), spec.origin or "")
    return None if _is_installed(Path(place)) else spec


def is_common(name: str) -> bool:
    """Returns whether a module is Python's, ours, or part of a library that we stand on."""
    return top_level(name) in _COMMON


def top_level(name: str) -> str:
    """Returns the name of a module's outermost package."""
    return name.partition(".")[0]


def _is_installed(path: Path) -> bool:
    """Returns whether pip put this top-level module or package in its folder, wherever that is."""
    folder = path.absolute().parent
    return folder.name in ("site-packages", "dist-packages") or path.name in _installed_in(folder)


@cache
def _installed_in(folder: Path) -> set[str]:
    records = [record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD")]
    rows = "\n".join(records).splitlines()
    return {row.partition(",")[0].partition("/")[0] for row in rows}


def _places(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or [])


def _is_source(origin: str) -> bool:
    return origin.endswith(".py") and Path(origin).is_file()


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # The import is relative, and outside any package.
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
