"""Writes a .npy file as its rows come."""

from typing import IO

from numpy.lib.format import write_array_header_1_0

from regard.parameters import Floats


class NpyWriter:
    """The header is written again at the end. NumPy leaves room in it for the count of rows to grow."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._start = file, file.tell()  # a pipe fails here, before any work is spent
        self._rows = self._width = 0

    def extend(self, rows: Floats) -> None:
        if not self._width:
            self._width = rows.shape[1]
            self._write_header()
        self._file.write(rows.astype("<f4", copy=False).tobytes())
        self._rows += len(rows)

    def finish(self) -> None:
        self._file.seek(self._start)
        self._write_header()

    def _write_header(self) -> None:
        write_array_header_1_0(self._file, {"descr": "<f4", "fortran_order": False, "shape": (self._rows, self._width)})
