"""`.rigz`: a ZIP archive of one Rig document and its sidecars. Nothing is unpacked to the disk."""

from __future__ import annotations

import contextlib
import io
import pathlib
import stat
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats import limits

_CLUTTER = ("__macosx", ".ds_store", "thumbs.db", "desktop.ini")  # What file managers add.
_ENCRYPTED, _UTF8 = 0x1, 0x800  # A member's flags.
_INDEX_ENTRY = b"PK\1\2"


class Archive(NamedTuple):
    """All but the document's text."""

    name: str = "scene.rig"  # Of the document.
    sidecars: tuple[tuple[str, bytes], ...] = ()


def _name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8:  # macOS writes UTF-8 without saying so.
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")  # PowerShell writes backslashes.


def _files(members: list[zipfile.ZipInfo], findings: Findings) -> dict[str, zipfile.ZipInfo]:
    """The members worth reading, by path. It looks at the archive's index alone."""
    size = sum(member.file_size for member in members)
    if size > limits.ARCHIVE_BYTES or len(members) > limits.ARCHIVE_MEMBERS:
        raise findings.error(
            "archive",
            f"it expands to {size / 2**20:,.0f} MiB in {len(members):,} files, and the limits are "
            f"{limits.ARCHIVE_BYTES >> 20} MiB and {limits.ARCHIVE_MEMBERS:,}. "
            "Leave out what the scene does not need.",
        )
    files: dict[str, zipfile.ZipInfo] = {}
    for member in members:
        name = _name(member)
        place, path = f"member {name!r}", pathlib.PureWindowsPath(name)
        if path.anchor or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
            message = "it is a link, or a path outside the archive. Put the file itself in it."
            raise findings.error(place, message)
        if name.endswith("/") or any(p.lower() in _CLUTTER or p[:2] == "._" for p in path.parts):
            continue
        if member.flag_bits & _ENCRYPTED:
            raise findings.error(place, "it is encrypted. Make the archive without a password.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise findings.error(
                place, "its compression is unusual. Make the archive with Deflate."
            )
        if files.setdefault(path.as_posix(), member) is not member:
            raise findings.error(place, "the archive holds it twice. Keep one.")
    return files


def _document_name(paths: list[str], findings: Findings) -> str:
    documents = [path for path in paths if path.lower().endswith(".rig")]
    at_root = [path for path in documents if "/" not in path]
    if len(at_root) == 1:
        return at_root[0]
    if at_root:
        message = f"{at_root[0]!r} and {at_root[1]!r} are both at its root. Move one into data/."
    elif documents:
        folder, _, name = min(documents, key=len).rpartition("/")
        message = (
            f"{name!r} is inside the folder {folder!r}, and must be at the root. "
            "Compress the folder's contents, not the folder."
        )
    else:
        message = "it holds no Rig document. Put one at its root, with a name that ends in .rig."
    raise findings.error("archive", message)


@contextlib.contextmanager
def _opened(content: bytes, findings: Findings) -> Iterator[zipfile.ZipFile]:
    limits.check_size(len(content), limits.ARCHIVE_BYTES, "an archive", findings)
    # Reading the index of a million members would take many seconds. A sidecar that is itself an
    # archive adds to this count, so the limit proper is checked later.
    if (entries := content.count(_INDEX_ENTRY)) > 10 * limits.ARCHIVE_MEMBERS:
        limits.check(entries, limits.ARCHIVE_MEMBERS, "files", "archive", findings)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield archive
    except SceneError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        message = f"it is damaged or incomplete ({error}). Copy or make it again."
        raise findings.error("archive", message) from None


def _read(archive: zipfile.ZipFile, files: dict[str, zipfile.ZipInfo]) -> dict[str, bytes]:
    # Asking for the stated size, and no more, bounds a member whose index entry is wrong.
    return {path: archive.open(own).read(own.file_size) for path, own in files.items()}


def read_members(content: bytes, findings: Findings) -> dict[str, bytes]:
    """The files of any ZIP archive, by path."""
    with _opened(content, findings) as archive:
        return _read(archive, _files(archive.infolist(), findings))


def unpack(content: bytes, findings: Findings) -> tuple[bytes, Archive]:
    """The document's text, and the rest."""
    with _opened(content, findings) as archive:
        files = _files(members := archive.infolist(), findings)
        name = _document_name(list(files), findings)
        limits.check_size(files[name].file_size, limits.JSON_BYTES, "JSON", findings)
        found = _read(archive, files)
    has_data = any(_name(member).removeprefix("./").startswith("data/") for member in members)
    findings.warn("archive", "it has no data/ folder", only_if=not has_data)
    return found.pop(name), Archive(name, tuple(found.items()))


def pack(text: bytes, archive: Archive) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(archive.name, text)
        packed.mkdir("data")
        for name, content in archive.sidecars:
            packed.writestr(name, content)
    return buffer.getvalue()
