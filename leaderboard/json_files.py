"""Reading and writing the project's JSON files."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

FORMAT_VERSION = 1
# Far above any real record or entry, which take some tens of kilobytes.
_MAX_BYTES = 20_000_000


class Model(BaseModel):
    """A part of a stored file. Unknown fields are ignored, so later releases can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


_M = TypeVar("_M", bound=Model)


def checksum(value: Any) -> str:
    """Returns a hash of JSON data that depends on neither layout nor the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def layout(value: Any, indent: str = "") -> str:
    """Returns JSON with one field a line and each list of numbers on one line."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{json.dumps(k)}: {layout(v, inner)}" for k, v in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[\n" + ",\n".join(inner + layout(v, inner) for v in value) + f"\n{indent}]"
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def read_json(path: Path, kind: str) -> dict[str, Any]:
    """Returns the fields of a file of this kind, or raises a ValueError that names the fault."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is not a {kind} file: it is over {_MAX_BYTES // 10**6} MB")
    try:
        # Given bytes, json detects UTF-8, UTF-16 and byte-order marks.
        fields = json.loads(
            path.read_bytes(), object_pairs_hook=_without_repeats, parse_constant=_refuse
        )
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not Unicode text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(fields, dict) or fields.get("format") != kind:
        raise ValueError(f'{path} is not a {kind} file: it lacks "format": "{kind}"')
    if isinstance(version := fields.get("version"), int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade coopenv."
        )
    return fields


def validated(model: type[_M], fields: dict[str, Any], path: Path) -> _M:
    """Returns the model of these fields, or raises a ValueError that names the first bad one."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        fault = first["msg"].removeprefix("Value error, ")
        raise ValueError(f"{path}: {place}{': ' if place else ''}{fault}") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}, and every number must be finite")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the field {name!r} is given twice")
        fields[name] = value
    return fields
