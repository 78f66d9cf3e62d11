"""Documents of every format, and seeded damage to them."""

import copy
import json
import re

import planes
import rigs

NUMBERS = [0, -0.0, 1, -1, 2.0, 0.5, 1e-9, 1e9, 1e-300, 1e300, -1e300, 10**30, 10**400]
ODDITIES = [*NUMBERS, float("nan"), float("inf"), None, True, "", "1", "é .x", "\ud800", [], {}]
WORDS = ["0", "-1", "1e300", "1e-300", "nan", "inf", "", "0,5", "0 0 0", "1e200 0 1e-200", "é"]

PLANAR = json.loads(
    planes.scene(
        planes.disc("ball", (0, 1), velocity=(0.5, 0), friction=(0.5, 0.25), restitution=0.5),
        planes.ground(),
        forces=[planes.push("ball", (1, 0), until=2)],
    ).to_json()
)
WORLD = {
    "version": 1,
    "nodes": [{"id": "node", "type": "sphere", "radius": 0.25, "pose": {"y": 2, "rx": 10}}],
    "camera": {"fov": 40},
    "sim": {
        "dt": 0.01,
        "gravity": [0, -9.5, 0],
        "bodies": [{"id": "ball", "nodeId": "node", "mass": 2, "velocity": [0.5, 0, 1]}],
    },
}
RIG = rigs.scene(
    rigs.body(
        "ball", (1, 0, 0), rigs.sphere(layer=1, mask=3), mass=2, velocity=(0, 1, 0), spin=(0, 0, 1)
    ),
    rigs.hinge("pivot", "ball", anchorA=(-1, 0, 0), anchorB=(0, 0, 0), damping=0.25),
).to_dict()
URDF = """<?xml version="1.0"?>
<robot name="arm">
  <link name="base"/>
  <link name="ball">
    <inertial>
      <origin xyz="1 0 0" rpy="0 0 0.5"/>
      <mass value="2"/>
      <inertia ixx="0.25" iyy="0.25" izz="0.25" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="pivot" type="continuous">
    <parent link="base"/>
    <child link="ball"/>
    <axis xyz="0 1 0"/>
  </joint>
</robot>
"""
TEXTS = {"planar": json.dumps(PLANAR), "World": json.dumps(WORLD), "Rig": json.dumps(RIG)}
TEXTS["URDF"] = URDF


def places(node):
    """Every value within a document, as its holder and its key there."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def _mutated_json(text, random):
    document = json.loads(text)
    for _ in range(random.choice([1, 1, 2, 3])):
        if not (found := list(places(document))):
            break
        (holder, key), (other, own) = random.choice(found), random.choice(found)
        match random.randrange(8):
            case 0:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(random.choice(ODDITIES))
            case 2:
                alike = [h[k] for h, k in found if type(h[k]) is type(holder[key])]
                holder[key] = copy.deepcopy(random.choice(alike))
            case 3 if isinstance(holder, list):
                holder.insert(key, copy.deepcopy(holder[key]))
            case 3:
                holder[str(own)] = copy.deepcopy(other[own])
            case _:
                numbers = [(h, k) for h, k in found if type(h[k]) in (int, float)]
                holder, key = random.choice(numbers or found)
                holder[key] = random.choice(NUMBERS)
    return json.dumps(document)


def _mutated_xml(text, random):
    pattern = random.choice([r'(?<==")[^"]*', r'(?<==")[^"]*', r"<[^<>]*/>", r' \w+="[^"]*"'])
    hit, other = random.choices(list(re.finditer(pattern, text)), k=2)
    new = random.choice(
        ["", other[0], hit[0] + other[0], random.choice(WORDS), random.choice(WORDS)]
    )
    return text[: hit.start()] + new + text[hit.end() :]


def mutated(text, random):
    """The bytes of a file with a slip in its text or, more often, in its content."""
    if random.random() < 0.1:
        content, at = text.encode(), random.randrange(len(text))
        return content[:at] + random.randbytes(random.randrange(2)) + content[at + 1 :]
    return (_mutated_xml if text.startswith("<") else _mutated_json)(text, random).encode()
