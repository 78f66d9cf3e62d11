"""The time and memory that it takes to refuse an input just past each limit.

python -m bench.refusals
"""

import cmath
import io
import json
import multiprocessing
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jaxsim
from jaxsim._data import text
from jaxsim._formats import limits


class Case(NamedTuple):
    words: str  # Of the refusal.
    content: Callable[[], Any]  # A document, text or bytes.
    use: Callable[[Path], Any] = jaxsim.load
    mesh: Callable[[], bytes] | None = None  # Of mesh.obj, beside it.

    def write(self, folder):
        content = self.content()
        content = json.dumps(content) if isinstance(content, dict) else content
        (folder / "input").write_bytes(content.encode() if isinstance(content, str) else content)
        if self.mesh:
            (folder / "mesh.obj").write_bytes(self.mesh())


def rig(count, **components):
    own = {f"rig.sim.{name}": fields for name, fields in components.items()}
    return {"rig": "1.0.0", "entities": [{"id": str(i), "components": own} for i in range(count)]}


def planar(count=1, kind="static", shape=None, **lists):
    body = {"kind": kind, "mass": 1, "shape": shape or {"circle": 0.1}}
    bodies = [{"id": str(i), "position": [i, 0], **body} for i in range(count)]
    return {"schema": 1, "world": {"gravity": [0, -9.8], "dt": 0.001}, "bodies": bodies, **lists}


def star(corners, dent=1.0):
    points = (cmath.rect(dent ** (i % 2), cmath.tau * i / corners) for i in range(corners))
    return {"polygon": [[point.real, point.imag] for point in points]}


def world(nodes, bodies=0):
    return {
        "version": 1,
        "camera": {},
        "nodes": [{"id": str(i), "type": "cube", "pose": {}} for i in range(nodes)],
        "sim": {"bodies": [{"id": str(i), "nodeId": str(i)} for i in range(bodies)]},
    }


def robot(inside):
    return f'<robot name="r"><link name="base">{inside}</link></robot>'


def archive(members):
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        for name, size in members:
            file.writestr(name, bytes(size))
    return buffer.getvalue()


def table(columns, rows):
    return "t" + ",x" * (columns - 1) + ("\n1" + ",2" * (columns - 1)) * rows


def crowded():
    """Too many bodies, in a file that is as slow to parse as any that is allowed."""
    objects = limits.JSON_CONTAINERS - 5000
    filler = [{"a": 1}] * objects + [0.1234567] * (limits.JSON_VALUES - objects - 5000)
    return rig(limits.BODIES + 1, rigidbody={}) | {"document": {"filler": filler}}


def running(**request):
    return lambda path: jaxsim.load(path).run(**request)


def sweeping(**request):
    return lambda path: jaxsim.sweep(jaxsim.load(path), {"0.mass": [1, 2]}, **request)


def rolling_out(path):
    return jaxsim.rollout(*jaxsim.load(path).compile(), 10**9)


ROD = {"rod": {"a": {"fixed": [0, 1]}, "b": {"body": {"id": "0"}}}}
BALL = '<collision><geometry><sphere radius="1"/></geometry></collision>'
MESHED = robot('<collision><geometry><mesh filename="mesh.obj"/></geometry></collision>')
DRAG = {"linear_drag": {"body": "0", "coefficient": 1}}


def pendulum():
    return planar(kind="rigid", constraints=[ROD])


def pendulums():
    return planar(10, "rigid", constraints=[ROD])


CASES = {
    "JSON size": Case("64 MiB", lambda: "{" + " " * limits.JSON_BYTES),
    "JSON values": Case("2,000,000", lambda: '{"a":[' + "0," * limits.JSON_VALUES + "0]}"),
    "JSON objects": Case("500,000", lambda: '{"a":[' + "{}," * limits.JSON_CONTAINERS + "0]}"),
    "JSON nesting": Case("100 levels", lambda: '{"a":' * 101 + "0" + "}" * 101),
    "JSON nesting, far past": Case("100 levels", lambda: '{"a":' * 400_000),
    "Rig entities": Case("20,000", lambda: rig(limits.ENTITIES + 1)),
    "Rig bodies": Case("1,001 bodies", lambda: rig(limits.BODIES + 1, rigidbody={})),
    "Rig bodies, in the fullest file": Case("1,001 bodies", crowded),
    "Rig shapes and pairs": Case("2,001 shapes", lambda: rig(limits.SHAPES + 1, collider={})),
    "Rig joints": Case("2,001 joints", lambda: rig(limits.JOINTS + 1, joint={})),
    "archive size": Case("256 MiB", lambda: archive((str(i), 2**20) for i in range(257))),
    "archive's document": Case("64 MiB", lambda: archive([("a.rig", limits.JSON_BYTES + 1)])),
    "archive members": Case("10,000", lambda: archive((str(i), 0) for i in range(99_999))),
    "World nodes": Case("20,000", lambda: world(limits.ENTITIES + 1)),
    "World bodies": Case("1,001 bodies", lambda: world(1001, limits.BODIES + 1)),
    "planar bodies": Case("1,001 bodies", lambda: planar(limits.BODIES + 1, "rigid")),
    "planar shapes and pairs": Case("2,001 shapes", lambda: planar(limits.SHAPES + 1)),
    "planar notches": Case("2,020 shapes", lambda: planar(20, shape=star(200, 0.5))),
    "polygon vertices": Case("201 vertices", lambda: planar(shape=star(201))),
    "planar vertices": Case("20,200 vertices", lambda: planar(101, shape=star(200))),
    "planar forces": Case("5,001 forces", lambda: planar(forces=[DRAG] * (limits.FORCES + 1))),
    "planar joints": Case("2,001 joints", lambda: planar(constraints=[ROD] * (limits.JOINTS + 1))),
    "XML size": Case("16 MiB", lambda: robot(" " * limits.XML_BYTES)),
    "XML elements": Case("200,000", lambda: robot('<a b="1"/>' * limits.XML_ELEMENTS)),
    "XML nesting": Case("100 levels", lambda: robot("<a>" * 99 + "</a>" * 99)),
    "URDF links": Case("1,001 links", lambda: robot("</link><link>" * limits.BODIES)),
    "URDF shapes and pairs": Case("2,001 shapes", lambda: robot(BALL * (limits.SHAPES + 1))),
    "mesh size": Case("bytes", lambda: MESHED, mesh=lambda: bytes(limits.MESH_BYTES + 1)),
    "mesh vertices": Case("5,000,000", lambda: MESHED, mesh=lambda: b"v 0 0 0\n" * 5_000_001),
    "table size": Case("64 MiB", lambda: " " * (text.MAX_BYTES + 1), jaxsim.Recording),
    "table lines": Case("lines", lambda: table(2, text.MAX_LINES), jaxsim.Recording),
    "table cells": Case("cells", lambda: table(11, 999_999), jaxsim.Recording),
    "table cells, wide": Case("cells", lambda: table(49_000, 205), jaxsim.Recording),
    "steps of a run": Case("1,000,000,000", pendulum, running(until=1.1e6)),
    "steps of a sweep": Case("1,000,000,000", pendulum, sweeping(until=1.1e6)),
    "samples of a run": Case("10,000,000", pendulum, running(until=1e6, record_every=1)),
    "result of a run": Case("in memory", pendulums, running(until=9999, record_every=1)),
    "result of a sweep": Case("in memory", pendulums, sweeping(until=9999, record_every=1)),
    "samples of a sweep": Case("10,000,000", pendulum, sweeping(until=1e6, record_every=1)),
    "samples of a rollout": Case("10,000,000", lambda: planar(kind="rigid"), rolling_out),
}


def write(name, folder):
    CASES[name].write(folder)


def refuse(name, folder):
    """Seconds of processor time, and the process's peak in MB."""
    started = time.process_time()
    try:
        CASES[name].use(folder / "input")
    except jaxsim.SceneError as error:
        assert CASES[name].words in str(error), error
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        return time.process_time() - started, peak
    raise AssertionError(f"{name} was not refused")


def main():
    print("| Past the limit on | Seconds | Peak MB |\n|---|---|---|")
    # Each task has a process of its own, so that a peak is that task's alone.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxsim"])
    with context.Pool(1, maxtasksperchild=1) as pool, tempfile.TemporaryDirectory() as folder:
        for name in CASES:
            pool.apply(write, (name, Path(folder)))
            seconds, peak = pool.apply(refuse, (name, Path(folder)))
            print(f"| {name} | {seconds:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
