"""Finds the tensors in a file from `torch.save`, without PyTorch and without running what it holds.

A pickle can call whatever it can name. Here it can name only inert stand-ins for the few things
that a state dict is made of, which do no more than note where each tensor's bytes are.
"""

import io
import mmap
import pickle
import pickletools
import struct
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from regard.checkpoints.weights.tensors import BYTES, StoredTensor
from regard.errors import CheckpointError

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_ZIP_ENTRY_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and extra field that follow

_STORAGE_TYPES = {
    "DoubleStorage": "F64",
    "FloatStorage": "F32",
    "HalfStorage": "F16",
    "BFloat16Storage": "BF16",
    "LongStorage": "I64",
    "IntStorage": "I32",
    "ShortStorage": "I16",
    "CharStorage": "I8",
    "ByteStorage": "U8",
    "BoolStorage": "BOOL",
}

_Spans = dict[str, tuple[int, int]]  # the first byte of each storage in the file, and its length


class _Storage(NamedTuple):
    key: str
    dtype: str


class _View(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _StateDict(dict[str, _View]):
    """Stands in for OrderedDict, on which PyTorch sets an attribute."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file)
        self.file, self.path = file, path
        self.dtypes: dict[str, str] = {}  # of each storage met

    def load(self) -> Any:
        """`pickle` sets memory aside for any length or index that it reads, so a damaged one must be caught first."""
        start = self.file.tell()
        with mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ) as data:  # it gives no more than there is
            data.seek(start)
            for opcode, number, _ in pickletools.genops(cast("IO[bytes]", data)):
                if opcode.name.endswith(("PUT", "FRAME")) and cast("int", number) > len(data):
                    raise ValueError("its list of tensors is garbled")
        return super().load()

    def find_class(self, module: str, name: str) -> Any:
        # Each stand-in is made anew, since a pickle can set attributes on whatever it is handed.
        match module, name:
            case "collections", "OrderedDict":
                return lambda *items: _StateDict(*items)
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: _View(storage, offset, shape, strides)
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case "torch", _ if name in _STORAGE_TYPES:
                return _STORAGE_TYPES[name]
        raise CheckpointError(
            f"{self.path} holds more than weights: loading it would run {module}.{name}, and regard never runs "
            "a checkpoint's code. If you trust it, save the model again as safetensors."
        )

    def persistent_load(self, identity: Any) -> _Storage:
        _, dtype, key, _device, _length, *slice_of = identity
        if any(slice_of):
            raise ValueError("it has storage views, which PyTorch dropped in version 0.4")
        self.dtypes[key] = dtype
        return _Storage(key, dtype)


def index_torch(path: Path) -> dict[str, StoredTensor]:
    with path.open("rb") as file:
        zipped = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
        file.seek(0)
        views, spans = _read_zip(file, path) if zipped else _read_legacy(file, path)
    if not isinstance(views, dict) or not all(isinstance(k, str) and isinstance(v, _View) for k, v in views.items()):
        raise ValueError("it isn't a table of named tensors")

    file_size, tensors = path.stat().st_size, {}
    for name, ((key, dtype), offset, shape, strides) in views.items():
        start, size = spans[key]
        tensors[name] = StoredTensor(path, start + offset * BYTES[dtype], dtype, tuple(shape), tuple(strides))
        tensors[name].check_within(start, min(start + size, file_size))
    return tensors


def _read_zip(file: IO[bytes], path: Path) -> tuple[Any, _Spans]:
    """Since PyTorch 1.6: an uncompressed archive of one folder, with data.pkl and a data/KEY for each storage."""
    try:
        entries = zipfile.ZipFile(file).infolist()
    except zipfile.BadZipFile as error:
        raise ValueError("its archive has no end, as in a truncated download") from error

    spans = {}
    for entry in entries:
        if entry.compress_type != zipfile.ZIP_STORED:
            raise ValueError("it has been compressed since PyTorch wrote it")
        file.seek(entry.header_offset)
        skipped = sum(_ZIP_ENTRY_HEADER.unpack(file.read(_ZIP_ENTRY_HEADER.size)))
        spans[entry.filename.partition("/")[2].removeprefix("data/")] = (file.tell() + skipped, entry.file_size)

    if "byteorder" in spans:
        file.seek(spans["byteorder"][0])
        if file.read(6) != b"little":
            raise ValueError("it was saved on a big-endian machine")
    file.seek(spans["data.pkl"][0])
    return _Unpickler(file, path).load(), spans


def _read_legacy(file: IO[bytes], path: Path) -> tuple[Any, _Spans]:
    """Five pickles in a row, then the storages, each led by its number of elements."""
    if file.read(1) != pickle.PROTO:
        raise ValueError("it isn't a PyTorch file")
    file.seek(0)
    magic, version, system, state, keys = (_Unpickler(file, path) for _ in range(5))
    if magic.load() != _LEGACY_MAGIC:
        raise ValueError("it isn't a PyTorch file")
    version.load()
    system.load()
    views, spans = state.load(), {}
    for key in keys.load():
        count = file.read(8)
        if len(count) < 8:
            raise ValueError("it ends before its last tensor, as in a truncated download")
        size = int.from_bytes(count, "little") * BYTES[state.dtypes[key]]
        spans[key] = (file.tell(), size)
        file.seek(size, io.SEEK_CUR)
    return views, spans
