"""Decompression of table files."""

import io
from pathlib import Path
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from compression import zstd

from kbl.readers.text import Content
from kbl.support.errors import KblError, Position

_COMPRESSION_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip")
_GZIP_MAGIC = b"\x1f\x8b"
_BZIP2_MAGIC = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))
_XZ_MAGIC = b"\xfd7zXZ\0"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_MAGIC_BYTES = 10
_ZIP_METADATA_PREFIX = "__MACOSX/"


def is_compressed_path(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSION_SUFFIXES


def get_content_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, before any compression suffix: `.csv` for `a.CSV.gz`."""
    return (Path(path.stem) if is_compressed_path(path) else path).suffix.lower()


def decompress(content: Content, path: Path, source: str) -> Content:
    """Return `content` decompressed, or unchanged if it is not compressed."""
    magic = content[:_MAX_MAGIC_BYTES]
    try:
        if magic.startswith(_GZIP_MAGIC):
            return gzip.decompress(content)
        if magic.startswith(_BZIP2_MAGIC):
            return bz2.decompress(content)
        if magic.startswith(_XZ_MAGIC):
            return lzma.decompress(content)
        if magic.startswith(_ZSTD_MAGIC):
            return zstd.decompress(content)
        if path.suffix.lower() == ".zip":  # by suffix, because a workbook is a ZIP archive too
            return _read_only_member(content)
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        zipfile.BadZipFile,
    ) as error:
        raise KblError(f"cannot decompress the file: {error}", Position(source)) from error
    return content


def _read_only_member(content: Content) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [
            name for name in archive.namelist() if not name.endswith("/") and not name.startswith(_ZIP_METADATA_PREFIX)
        ]
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files, expected 1")
        return archive.read(names[0])
