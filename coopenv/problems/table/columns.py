"""Which of a table's columns are played, and on what scale: the user's word first, then ours."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray
from coopenv.io.names import fold
from coopenv.io.tables import Records, Rules, Table, read_records
from coopenv.problems.table import account, labels, scales
from coopenv.problems.table.cells import encode, one_row_each, with_enough_arms


@dataclass(kw_only=True)
class Columns:
    """Reads the columns of the measurements and of the contexts, by `TableProblem`'s keywords.

    A feature that the user has named is played as it is. So is the scale of one that a kernel of
    the user's own will see.

    Attributes:
        left_out: the agents that `min_arms` removed.
        notes: lines for the table's account, on what was done to the measurements.
    """

    agent: str
    rules: Rules
    log: list[str]
    scale: bool
    outliers: str | None
    left_out: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)

    def check(self, table: Table, contexts: Table | None) -> None:
        """Raises a ValueError for an unknown choice, or a name that neither table has."""
        if self.outliers is not None:
            checks.known("choice for outliers", self.outliers, ["skip", "keep"])
        for name in [*self.rules.categorical, *self.log]:
            if contexts is None or fold(name) not in map(fold, contexts.frame.columns):
                table.find(name)

    def measurements(
        self,
        table: Table,
        reward: str,
        features: list[str] | None,
        time: str | None,
        *,
        min_arms: int | None,
        own_kernel: bool,
    ) -> Records:
        """Returns the rows to play."""
        records = read_records(table, self.agent, reward, features, self.rules, time)
        everyone = frozenset(records.agents)
        records, named = self._as_asked(records, features)
        records = labels.without_labels(records, named, self.notes)
        if self.outliers == "skip":
            records = scales.without_outliers(records, self.notes)
        if min_arms is not None:
            min_arms = checks.whole_number("min_arms", min_arms, at_least=1)
            records = with_enough_arms(records, min_arms)
        if self.outliers is None:
            scales.refuse_feature_outliers(records, named)
            scales.refuse_reward_outliers(records)
        if self.scale and not own_kernel:
            records = scales.with_even_features(records, named, self.notes)
        self.left_out = everyone.difference(records.agents)
        return records

    def contexts(
        self, table: Table, features: list[str] | None, agents: list[str], *, own_kernel: bool
    ) -> tuple[FloatArray, list[str]]:
        """Returns these agents' contexts, (agents, p), and their lines of the account."""
        records = read_records(table, self.agent, None, features, self.rules)
        records, named = self._as_asked(one_row_each(records, agents, table.source), features)
        notes: list[str] = []
        records = labels.without_context_labels(records, named, notes)
        if self.outliers != "keep":
            scales.refuse_feature_outliers(records, named)
        if self.scale and not own_kernel:
            records = scales.with_even_features(records, named, notes)
        vectors, which = encode(records.features, scale=self.scale)
        lines = account.of_columns(records, scale=self.scale)
        return vectors[which].astype(np.float64), ["Contexts: told to the agents", *lines, *notes]

    def _as_asked(self, records: Records, features: list[str] | None) -> tuple[Records, set[str]]:
        """Takes the logarithms, and returns the features that the user has named in any keyword."""
        asked = {fold(name) for name in [*(features or []), *self.rules.categorical, *self.log]}
        logged = scales.with_logarithms(records, {fold(name) for name in self.log})
        pairs = zip(records.features, logged.features, strict=True)
        return logged, {new.name for old, new in pairs if fold(old.name) in asked}


def column_names(names: Iterable[str] | None) -> list[str] | None:
    """Returns a keyword that names columns as a list; one name alone will do."""
    if names is None:
        return None
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
