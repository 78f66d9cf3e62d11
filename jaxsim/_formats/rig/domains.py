"""`rig.sim.domain`: the parameters that a sweep draws at random."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Mapping
from typing import Any

from jaxsim._description import Findings
from jaxsim._formats.document import Domain
from jaxsim._formats.parameters import Parameter
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage


def _name(
    target: Entity, key: str, known: Mapping[str, Parameter], findings: Findings
) -> str | None:
    """The usual name of `key` in the first of an entity's components that has it as a number."""
    full = [f"{target.id}.{component.rpartition('.')[2]}.{key}" for component in target.components]
    usual = f"{target.id}.{key}"
    numbers = [name for name in (*full, usual) if name in known and not known[name].shape]
    if not numbers:
        return None
    found = known[numbers[0]]
    if any(known[name].field is not found.field for name in numbers):
        message = f"several of its components have {key!r}, and a domain draws {numbers[0]}"
        findings.warn(target.id, message)
    same = [name for name, p in known.items() if p.field is found.field and p.part == found.part]
    return min(same, key=lambda name: (not known[name].listed, name != usual, len(name)))


def read_domains(
    stage: Stage, parameters: Callable[[Any], dict[str, Parameter]], findings: Findings
) -> list[Domain]:
    records = [(e, record) for e in stage.entities.values() if (record := e.get(schema.Domain))]
    # Only the names matter here, and not where the joints start.
    known = parameters(collections.defaultdict(lambda: (0.0, 0.0))) if records else {}
    domains: dict[str, Domain] = {}
    for entity, record in records:
        low, high, key = float(record.min), float(record.max), record.property_key
        place = entity.place(schema.Domain, "min")
        findings.require(low <= high, place, "it is above max. Swap them.")
        findings.require(high - low < math.inf, place, "it is too far from max. Check both.")
        target = stage.entities.get(record.target or "")
        name = None if target is None else _name(target, key, known, findings)
        if name is None:
            why = f"{key!r} is not one of the simulated numbers of {record.target!r}"
            findings.warn(entity.id, f"not simulated: its domain, as {why}")
        elif name in domains:
            findings.warn(entity.id, f"not simulated: its domain, as an earlier one draws {name}")
        else:
            domains[name] = Domain(name, low, high, int(record.seed))
    return list(domains.values())
