"""Scene files, each read into one `Description`."""

from __future__ import annotations

from typing import Any

from jaxsim._description import Findings
from jaxsim._formats import json_file
from jaxsim._formats.document import Document
from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.rig import RigDocument

# The first of these keys that a document has tells its format.
_MARKS = {"rig": RigDocument, "schema": PlanarDocument, "entities": RigDocument}


def read(content: Any, findings: Findings) -> Document:
    problem = f"found {json_file.shown(content)}"
    if isinstance(content, dict):
        problem = "missing field `schema`"
        for key, reader in _MARKS.items():
            if key in content:
                return reader(content, findings)
    raise findings.error(
        "$",
        f'{json_file.INVALID}: {problem}. It is not a planar scene, which has "schema": 1, '
        'and not a Rig document, which has the keys "rig" and "entities".',
    )
