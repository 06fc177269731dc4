"""From a table and the name of its target to the rows, columns and task of a fit."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from representer.arrays import Array
from representer.tables.columns import Category, Date, Number, Used
from representer.tables.inference import FEW_LEVELS, Typed, category, inferred
from representer.tables.schema import Schema
from representer.tables.spelling import Spelling, is_text
from representer.tables.table import Table, TableError, quoted

MOST_CLASSES = 200
# Columns are checked for giving the target away if there are at most this many.
FEW_COLUMNS = 200

_CLASS = re.compile(r"(?i)(^|[\W_])(class|label|target|species|category|type|group|digit)$")
_TOTAL = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt)\s*:?\s*$"


@dataclass(frozen=True)
class Training:
    """Typed columns and a target, on the rows that can be used.

    Attributes
    ----------
    y : ndarray
        Numbers, or the codes of a `Category`.
    rows : dict
        The rows that were read, and those left out for each reason.
    """

    typed: list[Typed]
    target: Used
    y: Array
    weights: Array
    spelling: Spelling
    rows: dict[str, int]
    notes: list[str]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.levels if isinstance(self.target, Category) else ()

    @property
    def labelled(self) -> Array:
        """The targets as an estimator takes them."""
        return _labels(self.classes)[self.y] if self.classes else self.y

    def __getitem__(self, rows: Array) -> Training:
        typed = [Typed(c, values[rows] if c.width else values) for c, values in self.typed]
        return replace(self, typed=typed, y=self.y[rows], weights=self.weights[rows])

    def encoded(self) -> tuple[Schema, Array]:
        return Schema.learned(self.typed, self.spelling, self.y, self.weights, bool(self.classes))


def training(
    table: Table,
    spelling: Spelling,
    target: int,
    task: str | None,
    weight: int | None,
    kinds: Mapping[int, str],
    codes: bool,
) -> Training:
    """Type a table for a fit. `task` is "regression", "classification" or None."""
    rows, name = {"read": len(table)}, quoted(table.names[target])
    if not len(table):
        raise TableError("there are no rows below the header")

    def keeping(kept: Array, reason: str) -> Table:
        if not kept.all():
            rows[reason] = rows.get(reason, 0) + int((~kept).sum())
        return table.where(kept)

    table = keeping(~empty_rows(table), "empty")
    table = keeping(~totals_row(table), "of totals")
    table = keeping(np.asarray(spelling.text(table.columns[target]).is_valid()), "without a target")
    kinds = {**kinds, target: "target"}
    if weight is not None:
        table = keeping(_weights(table, weight, spelling) > 0, "of weight 0")
        kinds[weight] = "it holds the weights"
    if not len(table):
        raise TableError(f"no row has a value of {name}" + " and a weight" * (weight is not None))

    if task == "classification":
        kinds[target] = "category"
    typed = inferred(table, spelling, kinds, None if codes else {})
    (column, y), notes = typed[target], list[str]()
    if task == "regression" and not isinstance(column, Number):
        spelling.values(table, target, "number")  # for its error
    if isinstance(column, Date):
        raise TableError(f"the target {name} holds dates or times, not numbers or classes")
    if isinstance(column, Number) and np.isnan(y).any():
        table = keeping(~np.isnan(y), "without a target")
        # The rows that go may be the ones that showed the other columns' codes.
        known = {j: c.codes for j, (c, _) in enumerate(typed) if isinstance(c, Number)}
        typed = inferred(table, spelling, kinds, known)
        y = y[~np.isnan(y)]
        notes += [f"{code:g} in {name} is taken for a missing value" for code in column.codes]
    levels = np.unique(y)
    if len(levels) < 2:
        raise TableError(
            f"the target {name} has the same value in every row, so there is nothing to learn"
        )
    if isinstance(column, Number) and task is None and not (levels % 1).any():
        if len(levels) == 2 or (len(levels) <= FEW_LEVELS and _CLASS.search(column.name)):
            column, y = category(table, target, spelling, forced=True)
            notes.append(f"the numbers in {name} are taken for classes; see --task")
        elif len(levels) <= 10:
            notes.append(f"the {len(levels)} values of {name} are taken for amounts; see --task")
    if isinstance(column, Category) and len(levels) > min(MOST_CLASSES, max(len(y) / 2, 5)):
        raise TableError(
            f"the target {name} has {len(levels):,} different values in {len(y):,} rows, too many "
            f"for classes (the limit is {MOST_CLASSES}, and half of the rows)",
            "if they should be numbers, --task regression names a cell that is not",
        )
    if isinstance(column, Category):  # in the order of an estimator's `classes_`
        order = np.argsort(_labels(column.levels))
        names = tuple(column.levels[i] for i in order)
        column, y = replace(column, levels=names, counts=column.counts[order]), order.argsort()[y]
    del typed[target]
    weights = np.ones(len(y)) if weight is None else _weights(table, weight, spelling)
    notes += _giveaways(typed, y, name, isinstance(column, Number))
    assert isinstance(column, Number | Category)
    return Training(typed, column, y, weights, spelling, rows | {"fitted": len(y)}, notes)


def _labels(levels: tuple[str, ...]) -> Array:
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,15}", level) for level in levels)
    return np.array(levels).astype(np.int64 if whole else str)


def empty_rows(table: Table) -> Array:
    """Mark the rows that have nothing in any cell."""
    rows = np.arange(len(table))
    for cells in table.columns:
        cells = cells.take(rows)
        blank = pc.equal(pc.utf8_trim_whitespace(cells), "") if is_text(cells) else cells.is_null()
        rows = rows[np.asarray(blank.fill_null(True), bool)]
    return np.isin(np.arange(len(table)), rows)


def totals_row(table: Table, earlier: int = 0) -> Array:
    """Mark the last row if it, and it alone, is labelled "Total". `earlier` rows came before."""
    enough = len(table) > 0 and earlier + len(table) > 2
    for cells in filter(is_text, table.columns[:3] if enough else ()):
        labelled = np.asarray(pc.match_substring_regex(cells, _TOTAL).fill_null(False), bool)
        if labelled[-1] and labelled.sum() == 1:
            return labelled
    return np.zeros(len(table), bool)


def _weights(table: Table, j: int, spelling: Spelling) -> Array:
    weights = spelling.values(table, j, "number")
    if (wrong := ~(weights >= 0)).any():
        raise TableError(f"{table.cite(int(wrong.argmax()), j)} is not a weight of 0 or more")
    return weights


def _giveaways(typed: list[Typed], y: Array, name: str, numeric: bool) -> list[str]:
    """Point out columns from which the target follows exactly, as a total does from its parts."""
    advice = "if that is not known at the time of prediction, use --drop"
    for column, values in typed:
        if column.width and len(y) >= 50 and len(levels := np.unique(values)) < len(y) / 5:
            pairs = np.unique(np.column_stack([np.nan_to_num(values), y]), axis=0)
            if len(pairs) == len(levels):
                return [f"{name} follows exactly from {quoted(column.name)}; {advice}"]
    whole = [(c, v) for c, v in typed if isinstance(c, Number) and not c.gaps]
    if not (numeric and 0 < len(whole) <= min(FEW_COLUMNS, len(y) / 5)):
        return []
    A = np.column_stack([*(values for _, values in whole), y])[:: 1 + len(y) // 2000]
    A = (A - A.mean(axis=0)) / np.where(A.std(axis=0), A.std(axis=0), 1)
    coef = np.linalg.lstsq(A[:, :-1], A[:, -1])[0]
    if not A[:, -1].any() or np.abs(A[:, :-1] @ coef - A[:, -1]).max() > 1e-8:
        return []
    parts = " and ".join(quoted(c.name) for (c, _), b in zip(whole, coef) if abs(b) > 1e-6)
    return [f"{name} follows exactly from {parts}; {advice}"]
