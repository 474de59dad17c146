"""Pickling a user's objects for another process, and a digest of what was pickled."""

import dis
import functools
import hashlib
import io
import pickle
import sys
import threading
import weakref
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import networkx as nx

_NEW_LOCK = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


def pack(value: Any, what: str) -> tuple[bytes, str, set[str]]:
    """Returns a pickle, a digest of the value, and the names of the modules that it needs.

    A notebook's classes and functions travel by value. Equal values may differ in their digests,
    which costs a run, but different ones never share a digest.
    """
    pickled, canonical = io.BytesIO(), io.BytesIO()
    surveyor = _Surveyor(canonical)
    try:
        _Pickler(pickled).dump(value)
        surveyor.dump(value)
    except (TypeError, AttributeError, RecursionError, pickle.PicklingError) as error:
        raise ValueError(f"Cannot send {what} to a worker process: {error}") from None
    return pickled.getvalue(), hashlib.sha256(canonical.getvalue()).hexdigest(), surveyor.modules


def has_a_name(definition: Any) -> bool:
    """Returns whether another process can import a class or function by its name."""
    found: Any = sys.modules.get(definition.__module__)
    for part in definition.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is definition and definition.__module__ != "__main__"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Cloudpickle, which also takes the locks and caches that `functools` keeps."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _NEW_LOCK:
            return _NEW_LOCK[type(value)], ()
        if type(value) is weakref.WeakKeyDictionary:
            return weakref.WeakKeyDictionary, (dict(value),)
        if isinstance(value, functools._lru_cache_wrapper) and not has_a_name(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType) and value.__name__ == "__annotate__":
            return type(None), ()  # Python 3.14's, which holds its class's whole namespace.
        try:
            return super().reducer_override(value)
        except NameError:  # From Python 3.14, an annotation may name what is not defined.
            annotate, value.__annotate__ = value.__annotate__, None
            reduced = super().reducer_override(value)
            value.__annotate__ = annotate
            return reduced


class _Surveyor(_Pickler):
    """Leaves out what differs from one session to the next, and notes the modules that it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif callable(value):
            self.modules.add(str(getattr(value, "__module__", type(value).__module__)))
        elif isinstance(value, CodeType):
            steps = dis.get_instructions(value)
            self.modules |= {step.argval for step in steps if step.opname == "IMPORT_NAME"}
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # A dataclass writes its own docstring, with any sets in the order of their hashes.
            attributes, _ = reduced[2]
            attributes.pop("__doc__", None)
            # A class that travels by value has a random id among its last two arguments.
            return reduced[0], reduced[1][:-2], *reduced[2:]
        return reduced

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # Pickle tells an interned string from an equal one.
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):
            return [type(value), sorted(value, key=repr)]
        if type(value) is nx.Graph:  # It caches views of itself as they are used.
            return [value.graph, list(value.nodes(data=True)), list(value.edges(data=True))]
        return None


def _cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
