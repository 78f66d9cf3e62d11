"""What ends a planar problem, and the instant at which that happens."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._formats.planar import PlanarDocument, schema
from jaxsim._formats.planar.finish import first_firing
from jaxsim._loaded.run_record import RunRecord


class Closing(NamedTuple):
    time: float  # s
    hold: float  # s that the file asks to go on for.
    is_rest: bool
    note: str


def endings_of(run: RunRecord) -> list[schema.FinishRule]:
    """Its finish rules, but for the clock's."""
    document = run.scene.document
    rules = document.records.finish if isinstance(document, PlanarDocument) else []
    return [rule for rule in rules if rule.when.kind != "time"]


def closing_of(run: RunRecord) -> Closing | None:
    """`run.finished` adds the hold to an impact's time, and calls one that lasts a rest."""
    if not (rules := endings_of(run)):
        return None
    history = run.history()
    # A pause is no rest, as before a force that starts late.
    lasting = [span for span in history.stills if span[1] == run.time_end]
    if (firing := first_firing(rules, history._replace(stills=lasting))) is None:
        return None
    is_rest, reason = firing.rule.when.kind == "rest", firing.result["reason"]
    time = firing.result["time"] if is_rest else firing.moment
    note = f"At {time:.4g} s, {reason}." if time or not is_rest else f"{reason.capitalize()}."
    return Closing(time, 0.0 if is_rest else firing.rule.hold, is_rest, note)
