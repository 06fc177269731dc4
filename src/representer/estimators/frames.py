"""Estimators that take a data frame of numbers, categories and dates, with missing cells."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_consistent_length, validate_data

from representer.arrays import Array, nonnegative
from representer.estimators.base import KernelEstimator
from representer.kernels import Kernel

if TYPE_CHECKING:
    from representer.tables.schema import Schema


@dataclass(frozen=True)
class Encoded:
    """Features that a schema has already made from a table."""

    schema: Schema | None
    X: Array


class FrameEstimator(KernelEstimator):
    """An estimator that types the columns of a pandas or Polars frame as the command line does.

    A kernel that is given sees a frame of nothing but numbers as it is, column for column.

    Attributes
    ----------
    columns_ : Schema or None
        What was done with each column, which `print` shows. None for an array.
    """

    columns_: Schema | None

    def _training_data(
        self, X: Any, y: Any, weights: Any = None, **options: Any
    ) -> tuple[Any, Any]:
        self.columns_ = None
        self.__dict__.pop("summary_", None)  # the command line's record of an earlier fit
        if isinstance(X, Encoded) and X.schema:
            self.columns_, names = X.schema, [column.name for column in X.schema.columns]
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
            return X.X, y
        if not _is_frame(X) or 0 in X.shape:
            return super()._training_data(X, y, **options)

        from representer.tables.columns import Aside
        from representer.tables.inference import NOTHING_LOST, inferred
        from representer.tables.schema import Schema
        from representer.tables.spelling import Spelling, is_numeric
        from representer.tables.table import Table

        table = Table.of(X)
        if isinstance(self.kernel, Kernel) and all(
            is_numeric(cells) and np.isfinite(np.asarray(cells, float)).all()
            for cells in table.columns
        ):
            return super()._training_data(X, y, **options)
        y = validate_data(self, y=y, **options)
        self._check_names(X, reset=True)
        check_consistent_length(X, y)
        weights = nonnegative(1 if weights is None else weights, "sample_weight", len(y), "row")
        if not (used := weights > 0).any():
            raise ValueError("the weights are all zero; at least one must be positive")
        typed = inferred(table.where(used), spelling := Spelling(), {})
        self.columns_, known = Schema.learned(
            typed, spelling, y[used], weights[used], is_classifier(self)
        )
        features = np.zeros((len(y), known.shape[1]))
        features[used] = known
        aside = (c for c in self.columns_.columns if isinstance(c, Aside))
        if lost := [f"column {c.name!r} is {c}" for c in aside if c.reason not in NOTHING_LOST]:
            warnings.warn("; ".join(lost), ColumnWarning, stacklevel=3)
        return features, y

    def _new_data(self, X: Any, reset: bool = False, **options: Any) -> Any:
        if isinstance(X, Encoded):
            return X.X
        if self.columns_ is None:
            return super()._new_data(X, reset, **options)

        from representer.tables.spelling import Spelling
        from representer.tables.table import Table

        if not _is_frame(X):
            X = validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
        self._check_names(X, reset=False)
        return self.columns_.features(Table.of(X), Spelling(usual=dict(self.columns_.ways)))

    def _per_column(self, shares: Array) -> Array:
        """Turn a share for each feature into one for each column of the frame."""
        return shares if self.columns_ is None else self.columns_.folded(shares)


class ColumnWarning(UserWarning):
    """Some columns of a frame were set aside."""


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and (hasattr(X, "iloc") or hasattr(X, "__arrow_c_stream__"))
