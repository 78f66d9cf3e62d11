"""A checkpoint folder: a manifest that says whose it is, a lock, and a `Store` of saves.

Every release must read what any earlier one wrote: `tests/checkpoints` keeps each version.

In version 1, `jaxsim.json` holds the version, the kind (sweep, fit or saved state), the release
that began the folder, the `translation` of URDF (2, or absent for the first), and a SHA-256 digest
of each part of the request. `.lock` is empty, and is locked while the folder is in use. `000001/`
and so on are Orbax checkpoints, each a flat tree of arrays by percent-encoded name, whose custom
metadata lists each array's type, shape and CRC-32, and holds `notes`.

A state's arrays are named by their paths in `State`, such as `memory.steps`. A sweep saves only
results, with rows of one type and shape in one array. Its `notes` list `[scene, first run, count,
[[output, array], ...]]`, and each output takes the next `count` rows of its array. `status` is a
sum of `Status` flags. So it depends on neither the solver nor the batches.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from jaxsim._base import releases
from jaxsim._base.errors import SceneError, import_extra, warn_caller
from jaxsim._base.files import replacing, user_path
from jaxsim._jobs.digests import digest, has_singular_robot
from jaxsim._jobs.store import Folder, Store, write_error

VERSION = 1
_MANIFEST, _LOCK = "jaxsim.json", ".lock"
# Of URDF files into Rig documents. The first, which manifests do not name, made up masses for the
# links that lack them, so no digest of such a robot can be made again.
_TRANSLATION = 2


class _Request(NamedTuple):
    digests: Mapping[str, str] = {}  # Of each of its parts.
    traces: Mapping[str, str] = {}  # Of what the parts that hold a user's functions compute.
    retranslated: Collection[str] = ()  # The parts that URDF's first translation made otherwise.


_NO_REQUEST = _Request()


def _unknowable(manifest: Mapping[str, Any], request: _Request) -> Collection[str]:
    """The parts of a request that cannot be compared with this manifest's."""
    return () if "translation" in manifest else request.retranslated


def _retraced(manifest: Mapping[str, Any], request: _Request) -> list[str]:
    """The parts whose traces may differ only because another release has made them."""
    is_same = manifest.get("jax") == releases.release("jax")
    if is_same and not releases.is_another(manifest.get("release")):
        return []
    return [
        key for key, own in manifest.get("traces", {}).items() if own != request.traces.get(key)
    ]


def _changed(manifest: Mapping[str, Any], request: _Request) -> list[str]:
    """A trace has the last word, as it sees more than a digest of the code does, and less noise."""
    stored, given = dict(manifest["request"]), dict(request.digests)
    for key in dict(manifest.get("traces", {})).keys() - _retraced(manifest, request):
        stored[key], given[key] = manifest["traces"][key], request.traces.get(key, "")
    compared = [key for key in given | stored if key not in _unknowable(manifest, request)]
    return [key for key in compared if stored.get(key) != given.get(key)]


def check_folder(folder: Any, kind: str, request: _Request = _NO_REQUEST) -> bool:
    """Whether this request has used the folder before. It is refused if anything else has."""
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise SceneError(f"checkpoint: found {folder!r:.40}. Give the path of a folder.")
    path, name, other = user_path(folder), os.fspath(folder), "Give another folder"
    if blocking := next((p for p in (path, *path.parents) if p.is_file()), None):
        raise SceneError(f"{name}: {blocking} is a file, not a folder. {other}.")
    if not (path / _MANIFEST).exists():
        # File browsers leave hidden files, and a disk's top folder has lost+found.
        if any(p.name[0] != "." and p.name != "lost+found" for p in path.glob("*")):
            raise SceneError(f"{name}: this folder holds files, and is no checkpoint. {other}.")
        return False
    try:
        manifest = json.loads((path / _MANIFEST).read_bytes())
        if is_known := manifest["version"] <= VERSION:
            found, changed = manifest["kind"], _changed(manifest, request)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SceneError(f"{name}: its {_MANIFEST} is damaged. {other}.") from error
    if not is_known:
        raise SceneError(
            f"{name}: this checkpoint is of version {manifest['version']}, and this release reads "
            f"up to {VERSION}. Upgrade jaxsim."
        )
    if found != kind:
        raise SceneError(f"{name}: this checkpoint holds a {found}, not a {kind}. {other}.")
    if changed:
        raise SceneError(
            f"{name}: this checkpoint is of another {kind}, which differs in "
            f"{', '.join(changed)}. {other}, or delete this one to start again."
        )
    return True


@contextlib.contextmanager
def _locked(folder: Folder) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    locket = import_extra("locket", "checkpoint", "a checkpoint")
    user_path(folder).mkdir(parents=True, exist_ok=True)
    lock = locket.lock_file(user_path(folder).resolve() / _LOCK, timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise SceneError(
            f"{os.fspath(folder)}: this checkpoint is in use by another process or thread. "
            "Wait for that to end, or give another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _write_manifest(folder: Folder, kind: str, request: _Request) -> None:
    manifest = {
        "version": VERSION,
        "kind": kind,
        "release": releases.release(),
        "translation": _TRANSLATION,
        "request": request.digests,
        "jax": releases.release("jax"),
        "traces": request.traces,
    }
    try:
        with replacing(user_path(folder) / _MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=2))
    except OSError as error:
        raise write_error(error, os.fspath(folder)) from error


def _warn_of_another_release(folder: Folder, kind: str, request: _Request) -> None:
    manifest = json.loads((user_path(folder) / _MANIFEST).read_bytes())
    if _unknowable(manifest, request):
        warn_caller(
            f"{os.fspath(folder)}: this {kind} was begun when links without mass or inertia were "
            "given a little, so its robot cannot be compared with this one. The saved results are "
            "kept: if the robot or its settings have changed, give another folder."
        )
    if parts := " or ".join(_retraced(manifest, request)):
        warn_caller(
            f"{os.fspath(folder)}: this {kind} was begun under another release of JAX or jaxsim, "
            f"so only the code of {parts} can be compared. The saved results are kept: if an "
            "object or module that it reads has changed, give another folder."
        )
    if releases.is_another(begun := manifest.get("release")):
        warn_caller(
            f"{os.fspath(folder)}: this {kind} was begun by jaxsim {begun}, and this is "
            f"{releases.release()}, whose results may differ. Those that are saved are kept."
        )


def how_to_resume(folder: Folder) -> str:
    return f"To resume from {os.fspath(folder)}, repeat the same call or command."


@contextlib.contextmanager
def open_checkpoint(
    folder: Folder, kind: str, parts: Mapping[str, Any], traces: Mapping[str, Any] | None = None
) -> Iterator[Store]:
    """The folder, for this caller alone. A part of the request that is None counts as absent.

    `traces` gives the parts that hold functions again, with those as `_jobs/traces.py` knows them.
    """
    request = _Request(
        {key: digest(value) for key, value in parts.items() if value is not None},
        {key: digest(value) for key, value in (traces or {}).items() if value},
        [key for key, value in parts.items() if has_singular_robot(value)],
    )
    check_folder(folder, kind, request)  # Before the lock's file is made.
    store = Store(folder)
    with _locked(folder):
        if not check_folder(folder, kind, request):
            _write_manifest(folder, kind, request)
        elif request.digests:  # Without a request, nothing is resumed.
            _warn_of_another_release(folder, kind, request)
        store.remove_unfinished()
        try:
            yield store
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"interrupted. {how_to_resume(folder)}") from None
