"""A user's labels: which name each stands for, and which parts of it are formulas."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import coopenv
from leaderboard import notation
from leaderboard.reports.text import printable

# A dollar sign that no backslash escapes, the source, and the next such sign.
_DOLLARS = re.compile(r"(?<!\\)\$(?=((?:\\.|[^\\$])+)\$(.?))")
# These would end a table's cell, row or line, or would read or write a file.
_BREAKS_OUT = re.compile(r"(?<!\\)[&%#]|\\\\|\\(input|include|openin|openout|write)")


def match(
    labels: Mapping[Any, Any], policies: Sequence[str], others: Sequence[str] = ()
) -> dict[str, str]:
    """Returns the label of each policy and other name that has one, and warns of unused labels."""
    given = {str(key): str(label) for key, label in labels.items()}
    found: dict[str, str] = {}
    # The key with the most parameters comes last, so that it wins.
    for key in sorted(given, key=lambda key: len(_split_policy(key)[1])):
        matches = _policy_labels(key, given[key], policies)
        matches |= {name: given[key] for name in others if _is_same_value(key, name)}
        if not matches:
            try:
                coopenv.checks.known("name to label", key, dict.fromkeys([*policies, *others]))
            except ValueError as error:  # A flag may have replaced a policy that a file labels.
                warnings.warn(str(error), stacklevel=3)
        found |= matches
    return found | {name: given[name] for name in [*policies, *others] if name in given}


def _policy_labels(key: str, label: str, policies: Sequence[str]) -> dict[str, str]:
    """Labels each policy of the key's class that has the key's parameters, whatever else it has.

    If there are several, the parameters that the key leaves open tell them apart.
    """
    kind, fixed = _split_policy(key)
    open_parameters = {}
    for policy in policies:
        own_kind, own = _split_policy(policy)
        if own_kind == kind and fixed.items() <= own.items():
            open_parameters[policy] = {name: own[name] for name in own if name not in fixed}
    if len(open_parameters) == 1:
        return dict.fromkeys(open_parameters, label)
    return {
        policy: f"{label} {notation.spell_policy('', parameters)}".strip()
        for policy, parameters in open_parameters.items()
    }


def _split_policy(name: str) -> tuple[str, dict[str, Any]]:
    """Returns a policy's class, without its file, and its parameters."""
    try:
        target, parameters = notation.parse_policy(name)
    except ValueError:  # A name of the user's choice may have any brackets.
        return name, {}
    return target.rpartition(":")[2], parameters or {}


def _is_same_value(key: str, name: str) -> bool:
    """Returns whether two texts spell one value, as "1.0" and "1" do, or "true" and "True"."""
    try:
        return float(key) == float(name)
    except ValueError:
        return key == name or (key.title() == name and name in ("True", "False", "None"))


def split_formulas(label: str) -> list[str]:
    """Returns text and formulas in turn, beginning with text. A formula loses its dollar signs."""
    label = printable(label)
    parts = []
    done = 0
    for pair in _DOLLARS.finditer(label):
        before = label[: pair.start()]
        source, after = pair.groups()
        if pair.start() < done or _is_between_prices(before, source, after):
            continue
        bare = re.sub(r"\\[{}]", "", source)
        if _BREAKS_OUT.search(source) or bare.count("{") != bare.count("}"):
            warnings.warn(
                f"${source}$ cannot stand in a table as a formula, so the label shows it as text",
                stacklevel=2,
            )
            continue
        parts += [before[done:].replace(r"\$", "$"), source]
        done = pair.end(1) + 1
    return [*parts, label[done:].replace(r"\$", "$")]


def _is_between_prices(before: str, source: str, after: str) -> bool:
    """Returns whether the signs are those of "$5 or $6", or of "5$ or 6$"."""
    if "\\" in source:
        return False
    leading = source[0].isdigit() and (after.isdigit() or source[-1].isspace())
    trailing = before[-1:].isdigit() and (source[-1].isdigit() or source[0].isspace())
    return leading or trailing
