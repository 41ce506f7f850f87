"""A pandas DataFrame as a table of utterances."""

from pathlib import Path
from typing import Any

from intona.corpus.columns import Columns
from intona.corpus.fields import MAX_UTTERANCES, Listing, Reading, field_of
from intona.corpus.table import listing_of
from intona.runtime.errors import IntonaError

FRAME_SOURCE = "<DataFrame>"  # Stands for the table's file, in the working directory.


def _cells(values: Any) -> list[str]:
    """A column or an index as text. One gap makes pandas hold speaker 3 as 3.0, which stays 3."""
    from pandas.api.types import is_float

    return [
        "" if missing else str(value).removesuffix(".0" if is_float(value) else "")
        for value, missing in zip(values.array, values.isna(), strict=True)
    ]


def read_frame(frame: Any, source: Path, reading: Reading) -> Listing:
    """Named levels of the index are columns too. Rows are numbered from 0, as by `iloc`."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise IntonaError(
            f"A corpus cannot be a {type(frame).__name__}. Give a path, a name, or a pandas "
            "DataFrame with the columns path, emotion and speaker."
        )
    if len(frame) > MAX_UTTERANCES:
        raise IntonaError(
            f"The DataFrame is over the limit of {MAX_UTTERANCES} rows. Use a subset."
        )
    columns = [(str(name), values) for name, values in frame.items()]
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    columns += [(str(each.name), each) for each in levels if each.name not in (None, *frame)]
    has_paths = "path" in map(field_of, (*reading.columns, *(name for name, _ in columns)))
    if not (has_paths or levels[0].name or pd.api.types.is_numeric_dtype(levels[0])):
        columns.append(("path", levels[0]))
    header = [name for name, _ in columns]
    if (wanted := Columns(reading)).lacking(header):
        error = wanted.no_header(source, [header])
        raise type(error)(f"{error} In a DataFrame, use rename(columns=...).")
    body = enumerate(map(list, zip(*(_cells(values) for _, values in columns), strict=True)))
    return listing_of(source, iter([(-1, header), *body]), reading)
