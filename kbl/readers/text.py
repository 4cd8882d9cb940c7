"""Reading and decoding of text files."""

import codecs
import io
import mmap
import sys
from collections.abc import Iterator
from pathlib import Path

lazy import chardet

from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, Position, suggest_name

type Content = bytes | mmap.mmap  # search it with `find`: on a memory map, `in` compares single bytes

STDIN_PATH = "-"

# A short text can be valid in both legacy encodings, so a note names the one that was detected.
_LEGACY_ENCODING_NAMES = frozendict({"cp1252": "Windows-1252", "gb18030": "GBK"})
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", *_LEGACY_ENCODING_NAMES)
_MIN_FILE_NAME_SIMILARITY = 0.75
_BLOCK_BYTES = 1 << 16  # the decoded block stays in the CPU cache
_DETECTION_BYTES = 1 << 18  # bounds the time of detection in a large file


def get_source_name(path: Path | str) -> str:
    """Return the name of `path` in messages."""
    return "<stdin>" if str(path) == STDIN_PATH else str(path)


def read_bytes(path: Path | str) -> bytes:
    """Return the content of a file, or of standard input if `path` is `-`."""
    try:
        return sys.stdin.buffer.read() if str(path) == STDIN_PATH else Path(path).read_bytes()
    except OSError as error:
        raise _make_read_error(Path(path), error) from error


def map_file(path: Path) -> mmap.mmap:
    """Return a read-only memory map of a regular file that is not empty."""
    try:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise _make_read_error(path, error) from error


def _make_read_error(path: Path, error: OSError) -> KblError:
    siblings = path.parent.glob("*") if isinstance(error, FileNotFoundError) else ()
    hint = suggest_name(path.name, sorted(sibling.name for sibling in siblings), cutoff=_MIN_FILE_NAME_SIMILARITY)
    return KblError(f"cannot read the file: {error.strerror or error}", Position(str(path)), hint)


def read_text(path: Path | str) -> str:
    """Return the decoded content of a file, or of standard input if `path` is `-`."""
    text, _ = decode_text(read_bytes(path), get_source_name(path))
    return text


def decode_text(content: bytes, source: str) -> tuple[str, str]:
    """Return the text, with LF line endings and no byte order mark, and the name of the detected encoding."""
    is_ascii = content.isascii() and b"\0" not in content  # which saves importing the detector
    encoding = "ascii" if is_ascii else _detect_encoding(content)
    text = "".join(_decode_blocks(content, encoding, source))
    if encoding in _LEGACY_ENCODING_NAMES:
        warn(f"{source} is read as {_LEGACY_ENCODING_NAMES[encoding]}; if its letters look wrong, save it as UTF-8")
    return normalize_line_endings(text), encoding


def transcode_to_utf8(content: Content, source: str, encoding: str | None = None) -> tuple[Content, str | None]:
    """Return `content` as valid UTF-8 without a byte order mark, and the name of a legacy encoding that was guessed.

    UTF-8 is passed through, because decoding and encoding it costs about as much as Arrow's parsing.
    """
    if encoding is None and is_utf8_text(content):
        has_byte_order_mark = content[: len(codecs.BOM_UTF8)] == codecs.BOM_UTF8
        return content[len(codecs.BOM_UTF8) :] if has_byte_order_mark else content, None
    codec = encoding or _detect_encoding(content)
    buffer = io.BytesIO()
    buffer.writelines(map(str.encode, _decode_blocks(content, codec, source)))
    guessed_name = None if encoding else _LEGACY_ENCODING_NAMES.get(codec)
    if guessed_name:
        warn(f"{source} is read as {guessed_name}; if its letters look wrong, give {format_parameter('encoding')}")
    return buffer.getvalue(), guessed_name


def _detect_encoding(content: Content) -> str:
    """Return the encoding of `_DETECTION_BYTES`, starting at the first block that is not ASCII."""
    start = next((start for start, block in _iter_blocks(content) if not block.isascii() or b"\0" in block), 0)
    sample = content[start : start + _DETECTION_BYTES + 1]  # with a byte more, chardet allows for a cut character
    detection = chardet.detect(sample, max_bytes=_DETECTION_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return detection["encoding"] or "utf-8"


def _iter_blocks(content: Content) -> Iterator[tuple[int, bytes]]:
    return ((start, content[start : start + _BLOCK_BYTES]) for start in range(0, len(content), _BLOCK_BYTES))


def _decode_blocks(content: Content, encoding: str, source: str) -> Iterator[str]:
    """Yield the text without a byte order mark, a block at a time."""
    decoder = codecs.getincrementaldecoder(encoding)()
    hint = f"save it as UTF-8, or name its encoding with {format_parameter('encoding')}"
    for start, block in _iter_blocks(content):
        try:
            text = decoder.decode(block, final=start + len(block) == len(content))
        except UnicodeDecodeError as error:
            offset = max(0, start + len(block) - len(error.object) + error.start)
            position = Position(source, content[:offset].count(b"\n") + 1)
            raise KblError(f"the byte 0x{content[offset]:02X} is not {encoding} text", position, hint) from error
        if "\0" in text:
            line_number = content[:start].count(b"\n") + text[: text.index("\0")].count("\n") + 1
            message = "this is not text in an encoding that kbl reads: it holds a NUL character"
            raise KblError(message, Position(source, line_number), f"remove that, or {hint}")
        yield text if start else text.removeprefix("\ufeff")


def is_utf8_text(content: Content) -> bool:
    """Return whether `content` is valid UTF-8 without a NUL character."""
    if content.find(b"\0") >= 0:  # UTF-16 without a byte order mark can be valid UTF-8
        return False
    try:
        for _ in codecs.iterdecode((block for _, block in _iter_blocks(content)), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def normalize_line_endings(text: str) -> str:
    """Return `text` with CRLF and CR replaced by LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
