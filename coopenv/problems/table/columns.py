"""Which of a table's columns are played, and on what scale: the user's word first, then ours."""

from collections.abc import Sequence
from dataclasses import dataclass

from coopenv import checks
from coopenv.io.names import fold
from coopenv.io.tables import Records, Table
from coopenv.problems.table import labels, scales
from coopenv.problems.table.cells import with_enough_arms


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The keywords of `TableProblem` that hold for the columns of both tables.

    Each method returns the records to play, and lines for the table's account. With `named`, the
    user chose the features. With `own_units`, a kernel of the user's expects them as written.
    """

    categorical: Sequence[str]
    log: Sequence[str]
    outliers: str | None

    def check(self, table: Table, contexts: Table | None) -> None:
        """Raises a ValueError for an unknown choice, or a name that neither table has."""
        if self.outliers is not None:
            checks.known("choice for outliers", self.outliers, ["skip", "keep"])
        for name in [*self.categorical, *self.log]:
            if contexts is None or fold(name) not in map(fold, contexts.frame.columns):
                table.find(name)

    def of_arms(
        self, records: Records, min_arms: int | None, *, named: bool, own_units: bool
    ) -> tuple[Records, list[str]]:
        """Returns the measurements."""
        records, chosen = self._as_asked(records, named)
        records, notes = labels.without_labels(records, chosen)
        if not own_units:
            records, rescaled = scales.with_even_features(records, chosen)
            notes += rescaled
        if self.outliers == "skip":
            records, skipped = scales.without_outliers(records)
            notes += skipped
        if min_arms is not None:
            min_arms = checks.whole_number("min_arms", min_arms, at_least=1)
            records = with_enough_arms(records, min_arms)
        if self.outliers is None:
            scales.refuse_feature_outliers(records, chosen)
            scales.refuse_reward_outliers(records)
        return records, notes

    def of_contexts(
        self, records: Records, *, named: bool, own_units: bool
    ) -> tuple[Records, list[str]]:
        """Returns the contexts, of which none can be skipped."""
        records, chosen = self._as_asked(records, named)
        records, notes = labels.without_context_labels(records, chosen)
        if not own_units:
            records, rescaled = scales.with_even_features(records, chosen)
            notes += rescaled
        if self.outliers != "keep":
            scales.refuse_feature_outliers(records, chosen)
        return records, notes

    def _as_asked(self, records: Records, named: bool) -> tuple[Records, set[str]]:
        """Takes the logarithms, and returns the features that the user has chosen or described."""
        described = {fold(name) for name in [*self.categorical, *self.log]}
        logged = scales.with_logarithms(records, {fold(name) for name in self.log})
        pairs = zip(records.features, logged.features, strict=True)
        return logged, {new.name for old, new in pairs if named or fold(old.name) in described}
