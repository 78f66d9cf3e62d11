"""The engine's messages, in the page's terms."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from jaxsim._scenarios import Scenario


def button(remedy: str) -> str:
    """The page makes one of it. Unicode keeps this mark out of all text, so no name has it."""
    return f"\uffff{remedy}\uffff"


_BRING_ALONG = (
    f"To bring such files along, {button('Open a folder')} that holds them and the scene."
)
_REMEDIES = {
    r"load the file with skip_missing=True \(--skip-missing\)": button("Leave them out"),
    r'with hollows="fill" \(--hollows fill\)': f"with {button('Fill the hollows')}",
    r"no effect unless rigid": f"no effect unless {button('Solids spin and rub')}",
    r"it starts outside its limits.*": r"\g<0>. Its slider is under Joints.",
}
_SHORTER_STEP = ("non-finite", "joint parted", "too many impacts", "step too long")
_PLACE = re.compile(r"^(parameter\b.*?|\$.*?|.*?line \d+, <\w+>): (body `.*?`: )?")
_PARTICULARS = re.compile(r"^.*?: |'[^']*'|\S+\.\w+|\d+")


def scenario_label(parameter: dict[str, str]) -> str:
    return parameter["label"] + f" ({parameter['unit']})" * bool(parameter["unit"])


def in_labels(warning: str, scenario: Scenario) -> str:
    """A scenario's warning starts with its own id, or with the name of a parameter."""
    name, _, rest = warning.partition(": ")
    if parameter := scenario.problem.parameters().get(name):
        return f"{parameter.label} {rest}"
    return rest[0].upper() + rest[1:] if name == scenario.id else warning


def for_the_page(text: str, upload: Path | None) -> str:
    for pattern, remedy in _REMEDIES.items():
        text = re.sub(pattern, remedy, text)
    if upload is None:
        return text
    text = text.replace(f"{upload}{os.sep}", "").replace(str(upload), ".")
    is_lost = "not found" in text and "is taken for it" not in text
    return f"{text.rstrip('.')}. {_BRING_ALONG}" if is_lost else text


def reason_in(refusal: str, name: str) -> str | None:
    """Why a parameter's value was refused, without its place in the file or how to write it there.

    None if that names no limit.
    """
    if "to compute with" in refusal or "a finite number" in refusal:
        return None
    reason = re.sub(r"\. Write .*", ".", _PLACE.sub("", refusal))
    return re.sub(f"^({re.escape(name)} )?must ", "it must ", reason)


def grouped(warnings: Iterable[str]) -> list[list[str]]:
    """Those that differ only in their names and numbers are together."""
    groups: dict[str, list[str]] = {}
    for text in warnings:
        groups.setdefault(_PARTICULARS.sub("", text), []).append(text)
    return list(groups.values())


def doubt(status: str, has_step_slider: bool) -> str:
    if status == "ok":
        return ""
    remedy = "Try less extreme values."
    if "too many contacts" in status:
        remedy = "Only Python can make room for more, with scene.with_neighbours."
    elif has_step_slider and any(reason in status for reason in _SHORTER_STEP):
        remedy = "Shorten the time step, under World."
    return f"This run cannot be trusted: {status}. {remedy}"


def number(value: float) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.6g}")
