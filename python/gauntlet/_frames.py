"""A Parquet file of the binary's as a data frame, with its widest integers exact."""

import json
import struct
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

from ._errors import BadInput
from ._flags import Frames

# Amounts in raw units, which the grimoire keeps as text.
_RAW_ENDINGS = ("_raw", "_wei")
# Of a decimal in Polars.
_MOST_DIGITS = 38
# Parquet has it, and Arrow leaves it as bytes.
_INTERVAL = struct.Struct("<iii")


def check(frames: Frames) -> Frames:
    if frames not in get_args(Frames):
        raise BadInput(f"`frames` is one of {', '.join(get_args(Frames))}, and not {frames!r}")
    return frames


def read(path: Path, frames: Frames) -> Any:
    # These take half a second to import, which a strategy should not pay.
    import pyarrow
    import pyarrow.parquet
    from pyarrow import compute

    with pyarrow.parquet.ParquetFile(path, arrow_extensions_enabled=False) as file:
        table = file.read()
        wide = json.loads(file.metadata.metadata[b"integers_as_text"])
    integers = {}
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if column.type == pyarrow.binary(_INTERVAL.size):
            lengths = [None if packed is None else _length(packed) for packed in column.to_pylist()]
            table = table.set_column(index, name, pyarrow.array(lengths, pyarrow.duration("ms")))
        is_raw = name.endswith(_RAW_ENDINGS) and pyarrow.types.is_string(column.type)
        if index in wide or (
            is_raw and compute.all(compute.match_substring_regex(column, r"^-?\d+$"), min_count=0).as_py()
        ):
            integers[name] = column
    if frames == "pandas":
        import pandas

        frame = table.to_pandas()
        for name, column in integers.items():
            # Even those that fit 64 bits, whose sum would overflow with no word.
            frame[name] = pandas.Series([text and int(text) for text in column.to_pylist()], dtype=object)
        return frame
    for name, column in integers.items():
        # Arrow would wrap a longer one round.
        if (compute.max(compute.utf8_length(column)).as_py() or 0) <= _MOST_DIGITS:
            table = table.set_column(
                table.column_names.index(name), name, column.cast(pyarrow.decimal128(_MOST_DIGITS))
            )
    if frames == "polars":
        import polars

        return polars.from_arrow(table)
    return table


def _length(packed: bytes) -> timedelta:
    months, days, milliseconds = _INTERVAL.unpack(packed)
    return timedelta(days=30 * months + days, milliseconds=milliseconds)
