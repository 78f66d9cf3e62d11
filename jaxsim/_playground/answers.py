"""Which of a planar scene's answers can be shown beside its run.

A file does not say what values its answers were for, and it may have been changed in any editor.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any, NamedTuple

from jaxsim import _scenarios
from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats.planar import PlanarDocument
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._playground.wording import in_labels
from jaxsim._scenarios.document import ScenarioDocument

_WITHDRAWN = (
    "The file's answers are for other values, so they are left out here and in the download."
)


class Answered(NamedTuple):
    scene: LoadedScene  # Without what has gone out of date.
    textbook: dict[str, float]  # Worked out for this very scene.
    stated: dict[str, float]  # That nothing can check.
    warnings: list[str]


def rewritten(scene: LoadedScene, *left_out: str, **replaced: Any) -> LoadedScene:
    """With other keys for display, for which nothing need be built again."""
    content = {key: x for key, x in scene.document.content.items() if key not in left_out}
    document = PlanarDocument(content | replaced, Findings(scene.source))
    return dataclasses.replace(scene, document=document)


def _as_problem(scene: LoadedScene, scenario: _scenarios.Scenario) -> Answered | None:
    if (values := _scenarios.values_behind(scenario, scene.document.content)) is None:
        return None
    with contextlib.suppress(SceneError):  # The problem makes no sense for such values.
        fresh = scenario.document(values, findings := Findings(scene.source))
        textbook = {answer["name"]: answer["value"] for answer in fresh["answers"]}
        stated = scene.document.answers()
        warnings = [in_labels(text, scenario) for text in findings.warnings]
        if all(math.isclose(x, stated.get(name, math.nan)) for name, x in textbook.items()):
            others = {name: x for name, x in stated.items() if name not in textbook}
            return Answered(scene, textbook, others, warnings)
        display = {key: fresh[key] for key in ("answers", "view", "finish")}
        return Answered(rewritten(scene, **display), textbook, {}, warnings)
    return None


def answered(scene: LoadedScene) -> Answered:
    document, stated = scene.document, scene.document.answers()
    if isinstance(document, ScenarioDocument):
        warnings = [in_labels(text, document.scenario) for text in scene.warnings]
        return Answered(scene, stated, {}, warnings)
    warnings = [text for text in scene.warnings if not text.startswith("answers: they are stale")]
    sources = _scenarios.sources_of(document.content) if stated else []
    for scenario in sources:
        if found := _as_problem(scene, scenario):
            return found._replace(warnings=warnings + found.warnings)
    if sources or document.stale:
        warnings += [_WITHDRAWN] * bool(stated)
        return Answered(rewritten(scene, "answers", "view"), {}, {}, warnings)
    return Answered(scene, {}, stated, warnings)
