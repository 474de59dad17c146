"""A policy's or a task's code and settings, in a form that any process can load."""

import ast
import hashlib
import importlib
import importlib.util
import os
import pickle
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

import coopenv
from leaderboard import json_files
from leaderboard.running import pickling

_EXAMPLES = {"class": "my_policy.py:MyPolicy", "function": "my_task.py:make_env"}
_DEPENDENCIES = {"cloudpickle", "gymnasium", "networkx", "numpy", "pandas", "pettingzoo", "scipy"}
_COMMON = {"coopenv", "baselines", "leaderboard", *_DEPENDENCIES, *sys.stdlib_module_names}


class _Attribute(NamedTuple):
    module: str
    name: str
    kind: str


@dataclass(eq=False)
class Code:
    """An id, class, function or object, with its keywords and the modules that it imports.

    Attributes:
        folders: where Python is to look before `sys.path`, as it does beside a script.
        paths: the file of each of the user's modules, by name.
        texts: their contents, by name.
        libraries: the other names that it imports, but for the standard library's.
        digest: changes with the keywords, the files that they name, and the user's modules.
    """

    folders: list[str]
    paths: dict[str, str] = field(default_factory=dict)
    texts: dict[str, bytes] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    pickled: bytes = b""
    digest: str = ""

    @classmethod
    def of(cls, thing: Any, keywords: Mapping[str, Any], *, kind: str, what: str) -> Self:
        """Packs a thing. Text such as `file.py:name` stands for a "class" or a "function"."""
        importlib.invalidate_caches()
        code = cls([str(Path.cwd())] if is_target(thing) or "" in sys.path else [])
        if is_target(thing):
            thing = code._add_target(thing, kind)
        # A new process lacks the tasks that were registered in this one, so those go along.
        tasks: dict[str, Any] = {}
        while True:
            code.pickled, state, needed = pickling.pack((thing, dict(keywords), tasks), what)
            for name in sorted(needed):
                code.folders += _folder_of(name)
                code._add(name)
            text = b"".join([code.pickled, *code.texts.values()])
            named = {id: f for id, f in _registered_tasks().items() if id.encode() in text}
            if named.keys() <= tasks.keys():
                break
            tasks |= named
        contents = [*code.texts.values(), *map(Path.read_bytes, files_among(keywords))]
        checksums = [hashlib.sha256(content).hexdigest() for content in contents]
        # The same code in another folder may read other data.
        places = [] if code.is_ours else [str(Path.cwd()), code.paths]
        code.digest = json_files.checksum([state, checksums, places])
        return code

    @property
    def is_ours(self) -> bool:
        """Whether it involves no code of the user's, so that nothing else can move a run."""
        return not self.paths and all(map(is_common, self.libraries))

    def load(self) -> tuple[Any, dict[str, Any]]:
        """Returns a new copy of the thing and of its keywords. `put_on_path` must come first."""
        thing, keywords, tasks = pickle.loads(self.pickled)
        for id, function in tasks.items():
            coopenv.register_task(id, function)
        if not isinstance(thing, _Attribute):
            return thing, keywords
        if thing.module in self.paths and importlib.util.find_spec(thing.module) is None:
            path = self.paths[thing.module]
            spec: Any = importlib.util.spec_from_file_location(thing.module, path)
            sys.modules[thing.module] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[thing.module])
        return _attribute(*thing), keywords

    def copy_if_missing(self, folder: Path) -> None:
        """Makes it use copies of the user's modules, unless this machine has the same files."""
        files = [(name, Path(path), self.texts[name]) for name, path in self.paths.items()]
        if all(os.access(path, os.R_OK) and path.read_bytes() == text for _, path, text in files):
            return
        self.folders = [str(folder)]
        for name, path, text in files:
            base = folder.joinpath(*name.split("."))
            copy = base / path.name if path.name == "__init__.py" else base.with_suffix(".py")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text)

    def _add_target(self, target: str, kind: str) -> Any:
        module, _, name = target.rpartition(":")
        if target.endswith(".py") or not (module and name):
            raise ValueError(f"Name the {kind} too, as in {_EXAMPLES[kind]}; got {target!r}")
        if module == "__main__":
            return _attribute(module, name, kind)
        if not module.endswith(".py"):
            if _find(module, self.folders) is None:  # It may be an editable install.
                self.folders += _folder_of(module)
            self._add(module)
            return _Attribute(module, name, kind)
        path = Path(module).expanduser().absolute()
        if not path.is_file():
            raise ValueError(f"There is no file {module}")
        self.folders.insert(0, str(path.parent))
        # A file such as random.py or agent.v2.py cannot be imported by its own name.
        module = path.stem if _find(path.stem, self.folders) == path else f"_{kind}_file"
        self._add_file(module, path)
        return _Attribute(module, name, kind)

    def _add(self, name: str) -> None:
        """Takes in a module and its parents, or else notes that it is a library's."""
        parts = name.split(".")
        if parts[0] in sys.stdlib_module_names:
            return
        names = [".".join(parts[: i + 1]) for i in range(len(parts))]
        found = {name: path for name in names if (path := _find(name, self.folders))}
        for module, path in found.items():
            self._add_file(module, path)
        if not found:
            self.libraries.add(name)

    def _add_file(self, name: str, path: Path) -> None:
        """Takes in a module of the user's, and what it imports, inside functions too."""
        if name in self.paths:
            return
        self.paths[name] = str(path)
        self.texts[name] = path.read_bytes()
        # Python's cache misses an edit that keeps a file's size and the second of its date.
        cached = Path(importlib.util.cache_from_source(path))
        with suppress(OSError):
            if cached.stat().st_mtime_ns <= path.stat().st_mtime_ns:
                cached.unlink()
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        with suppress(SyntaxError, ValueError):  # Importing it will give the user the full error.
            for imported in _imports(ast.parse(self.texts[name]), package):
                self._add(imported)


def put_on_path(*codes: Code) -> dict[str, ModuleType]:
    """Lets the user's modules be imported anew, and returns the loaded ones that this hides."""
    sys.path[:0] = _folders(*codes)
    return _unload(codes)


@contextmanager
def importing(*codes: Code) -> Iterator[None]:
    """Calls `put_on_path`, and afterwards gives the session its own modules and tasks back."""
    tasks = [(id, f, coopenv.task_summary(id)) for id, f in _registered_tasks().items()]
    path = list(sys.path)
    hidden = put_on_path(*codes)
    try:
        yield
    finally:
        sys.path[:] = path
        _unload(codes)
        sys.modules.update(hidden)
        for id, function, summary in tasks:
            coopenv.register_task(id, function, summary=summary)


def refuse_namesakes(one: Code, other: Code) -> None:
    """Raises a ValueError if a module that one code needs could be taken for one of the other's."""
    for code, rival in (one, other), (other, one):
        for name, path in code.paths.items():
            found = rival.paths.get(name) or _find(name, _folders(rival, code)) or path
            if os.path.realpath(found) != os.path.realpath(path):
                raise ValueError(
                    f"{path} and {found} are both the module {name!r}, and a run can import only "
                    "one of them. Rename one."
                )


@contextmanager
def user_errors(code: Code, what: str) -> Iterator[None]:
    """Turns whatever loading the user's code raises into one message, with the line at fault."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename in code.paths.values()]
        where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"Cannot load {what}: {kind}{error}{where}") from error


def files_among(keywords: Mapping[str, Any]) -> list[Path]:
    """Returns the files that these settings name."""
    texts = [value for value in keywords.values() if isinstance(value, str | os.PathLike)]
    return [Path(text) for text in texts if os.path.isfile(text)]  # noqa: PTH113 (never raises)


def is_common(name: str) -> bool:
    """Returns whether a module is Python's, ours, or part of a library that we stand on."""
    return name.partition(".")[0] in _COMMON


def is_target(thing: Any) -> bool:
    """Returns whether this is text that points at the user's code, and is not an id."""
    return isinstance(thing, str) and (":" in thing or thing.endswith(".py"))


def unwrapped(value: Any) -> Any:
    """Returns the class or function inside a `functools.partial`, and anything else as it is."""
    return unwrapped(value.func) if isinstance(value, partial) else value


def _attribute(module_name: str, name: str, kind: str) -> Any:
    module = importlib.import_module(module_name)
    parts = name.split(".")
    if not hasattr(module, parts[0]):
        choices = [key for key, value in vars(module).items() if callable(value)]
        coopenv.checks.known(kind, parts[0], choices)
    return reduce(getattr, parts, module)


def _find(name: str, folders: list[str]) -> Path | None:
    """Returns the file that Python would import under this name, if it is the user's."""
    if is_common(name) or name in ("", "__main__"):
        return None
    for folder in [*folders, *sys.path]:
        base = Path(folder).absolute().joinpath(*name.split("."))
        for path in base / "__init__.py", Path(f"{base}.py"):
            if path.is_file():
                return None if _holds_libraries(Path(folder)) else path
    return None


def _holds_libraries(folder: Path) -> bool:
    """Returns whether it is Python's own, or one that pip has installed into, wherever it is."""
    is_pythons = folder.name.endswith("-packages") or str(folder) == sysconfig.get_path("stdlib")
    return is_pythons or any(folder.glob("*.dist-info"))


def _folder_of(name: str) -> list[str]:
    """Returns the folder from which this session imports a module, unless it is a library's."""
    top = name.partition(".")[0]
    with suppress(ValueError, ImportError):
        spec = None if is_common(top) or top == "__main__" else importlib.util.find_spec(top)
        if spec is not None:
            places = list(spec.submodule_search_locations or [str(spec.origin)])
            folder = Path(places[0]).parent
            return [] if _holds_libraries(folder) else [str(folder.absolute())]
    return []


def _folders(*codes: Code) -> list[str]:
    """Returns the codes' folders in order. One that they share, as the current one, comes last."""
    folders = [folder for code in codes for folder in code.folders]
    return [folder for i, folder in enumerate(folders) if folder not in folders[i + 1 :]]


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # The import is relative, and outside any package.
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _registered_tasks() -> dict[str, Any]:
    return {id: function for id in coopenv.task_ids() if (function := coopenv.task_function(id))}


def _unload(codes: Iterable[Code]) -> dict[str, ModuleType]:
    own = {name.partition(".")[0] for code in codes for name in code.paths} & sys.modules.keys()
    names = [name for name in list(sys.modules) if name.partition(".")[0] in own] if own else []
    return {name: sys.modules.pop(name) for name in names}
