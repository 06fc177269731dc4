"""`representer predict`: a table's own rows and cells, and predictions beside them."""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from representer.arrays import Array
from representer.cli.console import USAGE, Failure, counted, say
from representer.cli.files import Reading, destination, remarks, written
from representer.cli.model import Model
from representer.machine.progress import progress
from representer.tables.files import Source
from representer.tables.table import Cells, TableError
from representer.tables.training import empty_rows, totals_row
from representer.tables.writing import ParquetWriter, TextWriter


def run(
    model: str, data: str, output: str, coverage: float, as_json: bool, quiet: bool, **reading: Any
) -> None:
    if as_json and output == "-":
        raise Failure("--json needs -o, since the predictions would go to standard output", USAGE)
    destination(output, [model, data], ".csv")
    fitted, rows, empty, totals = Model(model), 0, 0, False
    with (
        fitted.reading(data, Reading(**reading)) as aligned,
        written(output) as file,
        closing(_writer(file, output, aligned.source)) as writer,
        progress("Predicting", 0 if quiet or output == "-" else sys.maxsize) as advance,
    ):
        source = aligned.source
        own = (source.layout and source.layout.header) or source.names
        own = source.names if reading["names"] or isinstance(writer, ParquetWriter) else own
        for table, following in itertools.pairwise(itertools.chain(source.batches(), [None])):
            if not table:
                raise TableError("there are no rows below the header")
            # A lone empty cell is a missing value; a row of them is no case to predict.
            kept = ~empty_rows(table) | (len(table.names) == 1)
            empty += int((~kept).sum())
            if following is None and totals_row(table.where(kept), rows).any():
                kept[np.flatnonzero(kept)[-1]], totals = False, True
            added = _predictions(fitted, aligned.features(table.where(kept)), coverage)
            names = _fresh(added, own)
            if not rows:  # numbers are written as the first ones were read
                comma = isinstance(writer, TextWriter) and aligned.spelling.way("number") == "comma"
            columns = [_placed(values, kept, comma) for values in added.values()]
            writer.write([*own, *names], [*table.columns, *columns])
            rows += int(kept.sum())
            advance(source.done)

    notes = remarks(source) + aligned.remarks()
    notes += [f"left {counted(empty, 'empty row')} without a prediction"] * bool(empty)
    notes += ["left the row of totals without a prediction"] * bool(totals)
    notes += [
        f"the table has a column {a!r}, so ours is {b!r}" for a, b in zip(added, names) if a != b
    ]
    for note in notes:
        say(f"Note: {note}")
    say(f"Predicted {counted(rows, 'row')}" + f" into {output}" * (output != "-"), quiet)
    if as_json:
        novel = {
            kind: {name: n for (name, other), n in (+aligned.novel).items() if other == kind}
            for kind in ("unseen", "missing")
        }
        facts = {"output": output, "rows": rows, "empty_rows": empty, "added": names}
        click.echo(json.dumps(facts | novel | {"notes": notes}, indent=2))


def _writer(file: IO[bytes], output: str, source: Source) -> TextWriter | ParquetWriter:
    """Write as the name asks, and otherwise as the input was written."""
    suffix, separator = Path(output).suffix.lower(), source.layout and source.layout.separator
    if suffix in (".parquet", ".pq"):
        return ParquetWriter(file)
    if suffix == ".tsv":
        separator = "\t"
    elif not separator or len(source.names) == 1 or (suffix == ".csv" and separator != ";"):
        separator = ","
    return TextWriter(file, separator, output != "-" and source.encoding != "utf_8")


def _predictions(model: Model, X: Array, coverage: float) -> dict[str, Array]:
    """Return the new columns. With several targets, their names are numbered."""
    if not len(X):
        one = _predictions(model, np.zeros((1, X.shape[1])), coverage)
        return {name: values[:0] for name, values in one.items()}
    expected = model.expected(X)
    if model.classes:
        chances = {f"probability_{label}": p for label, p in zip(model.classes, expected.T)}
        return {"prediction": np.array(model.classes)[expected.argmax(axis=1)], **chances}
    parts = {"prediction": expected}
    if hasattr(model.estimator, "predict_interval"):
        bounds = model.asked("predict_interval", X, coverage)
        parts |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
    count = expected[0].size
    return {
        name + f"_{i + 1}" * (count > 1): values.reshape(len(X), count)[:, i]
        for i in range(count)
        for name, values in parts.items()
    }


def _fresh(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Number any of our names that the table already has."""
    used = {name.strip().casefold() for name in taken}

    def options(name: str) -> Iterator[str]:
        return (name + f"_{i}" * (i > 1) for i in itertools.count(1))

    return [next(each for each in options(name) if each.casefold() not in used) for name in names]


def _placed(values: Array, kept: Array, comma: bool) -> Cells:
    """Spread values over the rows that have them, with a decimal comma if asked."""
    cells = pa.array(values).take(pa.array(np.cumsum(kept) - 1, mask=~kept))
    if comma and values.dtype.kind == "f":
        return pc.replace_substring(pc.cast(cells, pa.string()), ".", ",")
    return cells
