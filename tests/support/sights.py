"""Small scenes of each format to look at. Those in space never collide, so they compile quickly."""

import json

from rigs import body, document, sphere

import jaxsim

HOSTILE = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'> $a^$"

URDF = """<robot name="pendulum">
  <link name="base"/>
  <link name="bob">
    <inertial><origin xyz="0.5 0 0"/><mass value="1"/>
      <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.5 0 0"/><geometry><box size="0.2 0.2 0.2"/></geometry></collision>
  </link>
  <joint name="pivot" type="continuous">
    <parent link="base"/><child link="bob"/><axis xyz="0 1 0"/>
  </joint>
</robot>"""


def world(**camera):
    node = {"id": "n", "type": "sphere", "radius": 0.4, "pose": {"y": 2}}
    prop = {"id": "prop", "type": "dodecahedron", "pose": {"x": 1.5, "y": 0.5}}
    sim = {"bodies": [{"id": "ball", "nodeId": "n"}]}
    return {"version": 1, "nodes": [node, prop], "camera": camera, "sim": sim}


def hostile():
    """Atwood's machine, with markup in every text that it has."""
    text = jaxsim.scenario("atwood").to_json().replace('"m2"', json.dumps(HOSTILE))
    answers = [{"name": HOSTILE, "value": 1.0}]
    return json.loads(text) | {"title": HOSTILE, "description": HOSTILE, "answers": answers}


def write(kind, folder):
    """The path of a file of that format."""
    texts = {
        "planar": lambda: jaxsim.scenario("atwood").to_json(),
        "world": lambda: json.dumps(world(target=[0, 1, 0])),
        "rig": lambda: json.dumps(document(body("stone", shape=sphere()))),
        "urdf": lambda: URDF,
    }
    path = folder / f"{kind}.{'urdf' if kind == 'urdf' else 'json'}"
    path.write_text(texts[kind]())
    return path
