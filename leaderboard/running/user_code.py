"""A policy's or a task's code and settings, in a form that any process can load."""

import hashlib
import importlib
import importlib.util
import os
import pickle
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import coopenv
from leaderboard import json_files
from leaderboard.running import pickling
from leaderboard.running.modules import STDLIB, Modules, find_own, is_common, top_level

_EXAMPLES = {"class": "my_policy.py:MyPolicy", "function": "my_task.py:make_env"}


@dataclass(frozen=True)
class _Attribute:
    module: str
    name: str
    kind: str


@dataclass(frozen=True, kw_only=True)
class Code:
    """An id, class, function or object, with its keywords and the modules that it needs.

    Attributes:
        digest: changes with the keywords, the files that they name, and the user's sources.
        is_ours: whether it involves no code of the user's, so that nothing else can move a run.
        files: the user's sources, and the files that the keywords name.
    """

    digest: str
    pickled: bytes = field(compare=False)
    modules: Modules = field(compare=False)
    is_ours: bool = field(compare=False)
    files: list[str] = field(compare=False)

    @classmethod
    def of(cls, thing: Any, keywords: Mapping[str, Any], *, kind: str, what: str) -> Self:
        """Packs a thing. Text such as `file.py:name` stands for a "class" or a "function"."""
        importlib.invalidate_caches()
        modules = Modules([str(Path.cwd())] if is_target(thing) or "" in sys.path else [])
        if is_target(thing):
            thing = _locate(thing, kind, modules)
        # A new process lacks the tasks that were registered in this one, so those go along.
        tasks: dict[str, Any] = {}
        while True:
            pickled, state, needed = pickling.pack((thing, dict(keywords), tasks), what)
            for name in sorted(needed):
                modules.folders += _folder_of(name)
                modules.add(name)
            mentioned = _registered(mentioned_tasks(pickled, modules))
            if mentioned.keys() <= tasks.keys():
                break
            tasks |= mentioned

        named = [path for value in keywords.values() if (path := _as_file(value))]
        is_ours = not modules.paths and all(map(is_common, needed | modules.libraries))
        contents = [*modules.texts.values(), *(Path(path).read_bytes() for path in named)]
        checksums = [hashlib.sha256(content).hexdigest() for content in contents]
        # The same code in another folder may read other data.
        places = [] if is_ours else [str(Path.cwd()), modules.paths]
        return cls(
            digest=json_files.checksum([state, checksums, places]),
            pickled=pickled,
            modules=modules,
            is_ours=is_ours,
            files=[*modules.paths.values(), *named],
        )

    def load(self) -> tuple[Any, dict[str, Any]]:
        """Returns a new copy of the thing and of its keywords. `put_on_path` must come first."""
        thing, keywords, tasks = pickle.loads(self.pickled)
        for id, function in tasks.items():
            coopenv.register_task(id, function)
        if isinstance(thing, _Attribute):
            thing = _attribute_of(self._import(thing.module), thing.name, thing.kind)
        return thing, keywords

    def _import(self, name: str) -> ModuleType:
        if name in map(_other_name, _EXAMPLES):
            spec: Any = importlib.util.spec_from_file_location(name, self.modules.paths[name])
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return importlib.import_module(name)


def put_on_path(*codes: Code) -> dict[str, ModuleType]:
    """Lets the user's modules be imported anew, and returns the loaded ones that this hides."""
    # Python's own modules come first, so that a user's statistics.py breaks no library.
    sys.path[:0] = [STDLIB, *_folders(*codes)]
    return _unload(_own_packages(*codes))


@contextmanager
def importing(*codes: Code) -> Iterator[None]:
    """Calls `put_on_path`, and afterwards leaves the session's modules and tasks as they were."""
    tasks = _registered(coopenv.task_ids())
    summaries = {id: coopenv.task_summary(id) for id in tasks}
    path, known = list(sys.path), set(sys.modules)
    hidden = put_on_path(*codes)
    try:
        yield
    finally:
        sys.path[:] = path
        # No import statement names the modules that `importlib` has brought in.
        beside = {file.stem for folder in _folders(*codes) for file in Path(folder).glob("*.py")}
        _unload(_own_packages(*codes) | {name for name in beside - known if not is_common(name)})
        sys.modules.update(hidden)
        for id, function in tasks.items():
            coopenv.register_task(id, function, summary=summaries[id])


def refuse_namesakes(one: Code, other: Code) -> None:
    """Raises a ValueError if a module that one code needs could be taken for one of the other's."""
    for code, rival in (one, other), (other, one):
        for name, path in code.modules.paths.items():
            spec = None if "." in name else find_own(name, _folders(rival, code))
            found = rival.modules.paths.get(name) or (spec and spec.origin)
            if found and os.path.realpath(found) != os.path.realpath(path):
                raise ValueError(
                    f"{path} and {found} are both the module {name!r}, and a run can import only "
                    "one of them. Rename one."
                )


def mentioned_tasks(pickled: bytes, modules: Modules) -> list[str]:
    """Returns the ids of the tasks that stand anywhere in a pickle or in the user's sources."""
    texts = [pickled, *modules.texts.values()]
    return [id for id in coopenv.task_ids() if any(id.encode() in text for text in texts)]


def is_target(thing: Any) -> bool:
    """Returns whether this is text that points at the user's code, and is not an id."""
    return isinstance(thing, str) and (":" in thing or thing.endswith(".py"))


def unwrapped(value: Any) -> Any:
    """Returns the class or function inside a `functools.partial`, and anything else as it is."""
    return unwrapped(value.func) if isinstance(value, partial) else value


@contextmanager
def user_errors(code: Code, what: str) -> Iterator[None]:
    """Turns whatever loading the user's code raises into one message, with the line at fault."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename in code.files]
        where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"Cannot load {what}: {kind}{error}{where}") from error


def _locate(target: str, kind: str, modules: Modules) -> Any:
    """Returns what stands for `file.py:name` or `module:name`, and adds its modules."""
    module, _, name = target.rpartition(":")
    if target.endswith(".py") or not (module and name):
        raise ValueError(f"Name the {kind} too, as in {_EXAMPLES[kind]}; got {target!r}")
    if module == "__main__":
        return _attribute_of(sys.modules[module], name, kind)
    if not module.endswith(".py"):
        modules.add(module)
        return _Attribute(module, name, kind)
    path = Path(module).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"There is no file {module}")
    modules.folders.insert(0, str(path.parent))
    spec = find_own(path.stem, modules.folders) if path.stem.isidentifier() else None
    is_importable = spec is not None and spec.origin == str(path) and path.stem != "__main__"
    module = path.stem if is_importable else _other_name(kind)
    modules.add_file(module, path)
    return _Attribute(module, name, kind)


def _other_name(kind: str) -> str:
    """Names the module of a file whose own name will not do, such as random.py or agent.v2.py."""
    return f"_{kind}_file"


def _attribute_of(module: ModuleType, name: str, kind: str) -> Any:
    parts = name.split(".")
    if not hasattr(module, parts[0]):
        choices = [key for key, value in vars(module).items() if callable(value)]
        coopenv.checks.known(kind, parts[0], choices)
    return reduce(getattr, parts, module)


def _folder_of(name: str) -> list[str]:
    """Returns the folder from which this session imported a module, unless it is a library's."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name == "__main__":
        return []
    depth = name.count(".") + file.endswith("__init__.py")
    folder = str(Path(file).absolute().parents[depth])
    return [folder] if find_own(top_level(name), [folder]) else []


def _folders(*codes: Code) -> list[str]:
    """Returns the codes' folders in order. One that they share, as the current one, comes last."""
    folders = [folder for code in codes for folder in code.modules.folders]
    return [folder for i, folder in enumerate(folders) if folder not in folders[i + 1 :]]


def _registered(ids: list[str]) -> dict[str, Any]:
    """Returns the function of each of these tasks that is the user's."""
    return {id: function for id in ids if (function := coopenv.task_function(id))}


def _as_file(value: Any) -> str | None:
    is_text = isinstance(value, str | os.PathLike)
    return os.fspath(value) if is_text and os.path.isfile(value) else None  # noqa: PTH113 (never raises)


def _own_packages(*codes: Code) -> set[str]:
    """Returns the top-level names of the user's modules, but for those with compiled parts."""
    own = {top_level(name) for code in codes for name in code.modules.paths}
    return own - {top_level(name) for code in codes for name in code.modules.libraries}


def _unload(packages: set[str]) -> dict[str, ModuleType]:
    if not any(name in sys.modules for name in packages):
        return {}
    names = [name for name in list(sys.modules) if top_level(name) in packages]
    return {name: sys.modules.pop(name) for name in names}
