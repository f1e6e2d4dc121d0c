"""Parquet and Feather files behind one face: a schema, a count of rows, and batches of chosen columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

#: What Parquet's reader holds for each open column: a page, its dictionary, and their unpacked forms.
_OPEN_COLUMN_BYTES = 3 * 2**20
#: What either reader holds for an open column however short it is.
_LEAST_COLUMN_BYTES = 8000
_GROUP_BYTES = 2**26


class Parquet:
    def __init__(self, path: Path) -> None:
        self._path = path
        with pyarrow.parquet.ParquetFile(path) as file:
            self.schema, metadata = file.schema_arrow, file.metadata
        self._metadata = metadata
        self.names: list[str] = self.schema.names  # which builds the list anew each time
        self.rows = metadata.num_rows
        group_rows = max((metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)), default=0)
        self.column_bytes = min(_OPEN_COLUMN_BYTES, _LEAST_COLUMN_BYTES + 24 * group_rows)

    def batches(self, columns: Sequence[int], rows: int) -> Iterator[list[pa.Array]]:
        names = [self.names[i] for i in columns]
        with self._open() as file:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(rows, [group], names, use_threads=False):
                    yield [batch.column(name) for name in names]

    def may_have_nulls(self, columns: Sequence[int]) -> bool:
        names = {self.names[i] for i in columns}
        groups = (self._metadata.row_group(i) for i in range(self._metadata.num_row_groups * bool(names)))
        chunks = (group.column(i) for group in groups for i in range(group.num_columns))
        return any(
            not (chunk.statistics and chunk.statistics.has_null_count) or chunk.statistics.null_count
            for chunk in chunks
            if chunk.path_in_schema in names or chunk.path_in_schema.split(".")[0] in names
        )

    def _open(self) -> pyarrow.parquet.ParquetFile:
        return pyarrow.parquet.ParquetFile(self._path, metadata=self._metadata, pre_buffer=False, buffer_size=2**16)


class Feather:
    def __init__(self, path: Path) -> None:
        self._path = path
        with pa.OSFile(str(path)) as file:
            self.schema = pa.ipc.open_file(file).schema
        self.names: list[str] = self.schema.names
        lengths = [len(batch[0]) for batch in self.batches([0], 2**62)]
        self.rows, self.column_bytes = sum(lengths), _LEAST_COLUMN_BYTES + 16 * max(lengths, default=0)

    def batches(self, columns: Sequence[int], rows: int) -> Iterator[list[pa.Array]]:
        places = {column: place for place, column in enumerate(sorted(columns))}
        with pa.OSFile(str(self._path)) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=list(places)))
            for number in range(reader.num_record_batches):
                batch = reader.get_batch(number)
                batch.validate(full=True)
                for start in range(0, batch.num_rows, rows):
                    yield [batch.column(places[i]).slice(start, rows) for i in columns]

    def may_have_nulls(self, columns: Sequence[int]) -> bool:
        batches = (batch for group in in_groups(columns, self.column_bytes) for batch in self.batches(group, 2**62))
        return any(flat(array).null_count for batch in batches for array in batch)


def in_groups(columns: Sequence[int], column_bytes: int, most: int = _GROUP_BYTES) -> list[Sequence[int]]:
    """As many columns at a time as memory allows, since opening a file takes time for every column that it has."""
    step = max(1, most // column_bytes)
    return [columns[start : start + step] for start in range(0, len(columns), step)]


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def flat(array: pa.Array) -> pa.Array:
    return array.flatten() if is_list(array.type) else array
