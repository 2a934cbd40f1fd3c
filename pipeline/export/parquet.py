"""Write tidy Parquet, with each column's meaning and the sweep in its metadata."""

from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .source import Extract, Written
from .table import TidyTable


def write(extract: Extract, path: Path) -> Written:
    """Write an extract as a tidy table in Parquet."""
    table = TidyTable(extract)
    frames, meanings = table.frames(), table.meanings
    first = next(frames)
    plain = pa.Schema.from_pandas(first, preserve_index=False)
    schema = pa.schema(
        [field.with_metadata(meanings.get(field.name, {})) for field in plain],
        {str(key): str(value) for key, value in extract.data.attrs.items()},
    )
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for frame in chain([first], frames):
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
    return table.written()
