"""Reading, editing and saving planar scenes. Nothing here is simulated."""

import copy
import json
import warnings

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from rigs import close

import jaxsim
from jaxsim import mechanics
from jaxsim._formats.planar import polygons

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ELL = [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]]
PULLEY = {"pulley": {"center": [4, 1], "radius": 0.5, "wrap": "clockwise"}}


def on(body, *local):
    return {"body": {"id": body, **({"local": list(local)} if local else {})}}


def knot(body):
    return {"attach": {"body": body}}


FULL = {
    "schema": 1,
    "title": "Everything, at 20 °C",
    "description": "One of each.",
    "syllabus": {"class": 11, "chapter": "Laws of motion", "topic": "All"},
    "world": {"gravity": [0, -9.8], "dt": 0.001},
    "bodies": [
        {
            "id": "ground",
            "kind": "static",
            "shape": {"halfplane": {"normal": [0, 2], "offset": -9}},
        },
        {"id": "block", "kind": "rigid", "mass": 2, "shape": {"rectangle": [0.8, 0.5]}},
        {"id": "a ball", "kind": "particle", "mass": 0.1 + 0.2, "shape": {"circle": 0}},
        {"id": "ell", "kind": "rigid", "mass": 3, "shape": {"polygon": ELL}, "position": [7, 0]},
    ],
    "forces": [
        {"spring": {"a": {"fixed": [-3, 5.5]}, "b": on("block"), "stiffness": 5}},
        {"applied": {"body": "block", "force": [1, 0], "until": 2}},
        {"torque": {"body": "block", "torque": 1}},
        {"linear_drag": {"body": "block", "coefficient": 0.1}},
        {"quadratic_drag": {"body": "a ball", "coefficient": 0.1}},
        {"driving": {"body": "block", "amplitude": [1, 0], "angular_frequency": 2}},
        {"gravitation": {"constant": 1, "fixed": [{"at": [0, 9], "mass": 1}]}},
    ],
    "constraints": [
        {"rope": {"nodes": [knot("block"), PULLEY, knot("a ball")]}},
        {"rod": {"a": {"fixed": [9, 5]}, "b": on("ell")}},
        {"slot": {"body": "block", "origin": [0, 1.5], "direction": [3, 0]}},
        {"fixed_angle": {"body": "block", "angle": 0}},
        {"pin": {"a": on("ell", 0, 1), "b": {"fixed": [7 + 5 / 6, 11 / 6]}}},
    ],
    "ignore_collisions": [["block", "ell"]],
    "focus": "block",
    "answers": [{"name": "Speed (m/s)", "value": 2}, {"name": "Mass (kg)", "value": 1e-7}],
    "view": {"center": [0, 0], "half_height": 3, "half_width": 5},
    "finish": [{"when": {"contact": ["block", "ground"]}, "hold": 1}, {"when": {"rest": 0.5}}],
    "playback": 0.5,
    "trails": ["a ball"],
    "trail_length": 2,
    "surface": {"centre": [0, 0], "radius": 1},
}
FULL["bodies"][1]["position"] = [0, 1.5]
FULL["bodies"][2]["position"] = [4.5, -2]
GONE = object()


def edited(changes):
    """`FULL`, with values at dotted paths."""
    document = copy.deepcopy(FULL)
    for path, value in changes.items():
        *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))
        inner = document
        for key in keys:
            inner = inner[key]
        if value is GONE:
            del inner[last]
        else:
            inner[last] = copy.deepcopy(value)
    return document


def described(changes):
    return jaxsim.from_dict(edited(changes))._loaded.description


def same_model(first, second, tolerance=0.0):
    pairs = (jax.tree.leaves((built.model, built.state)) for built in (first, second))
    for ours, theirs in zip(*pairs, strict=True):
        close(np.asarray(ours, float), theirs, tolerance)


BAD = "invalid scene JSON: "
ROPE = "constraints.0.rope"
WHEEL = {"wheel": {"body": "ell", "radius": 0.5, "wrap": "clockwise"}}


@pytest.mark.parametrize(
    ("changes", "place", "words"),
    [
        ({"schema": GONE}, "", BAD + "missing field `schema`"),
        ({"schema": 7, "novelty": 1}, ".schema", "unsupported scene schema 7"),
        ({"schema": "1"}, ".schema", "without quotes"),
        ({"world.dt": GONE}, ".world.dt", BAD + "missing field `dt`"),
        ({"world.dt": 0}, ".world.dt", "world.dt must be positive"),
        ({"world.gravity": [0, -9.8, 0]}, ".world.gravity", "two numbers"),
        ({"world.gravity.1": np.nan}, ".world.gravity[1]", "finite"),
        ({"force": []}, "", BAD + "unknown field `force`. Did you mean `forces`?"),
        ({"bodies": []}, ".bodies", "at least one body"),
        ({"bodies": [{}] * 1001}, ".bodies", "the limit is 1,000"),
        ({"bodies.3.id": "block"}, ".bodies[3].id", "duplicate body id `block`"),
        ({"bodies.3.id": ""}, ".bodies[3].id", "empty"),
        ({"bodies.1.Mass": 2}, ".bodies[1]", "unknown field `Mass`. Did you mean `mass`?"),
        ({"bodies.1.mass": GONE}, ".bodies[1].mass", "body `block`: it needs a mass"),
        ({"bodies.1.mass": 0}, ".bodies[1].mass", "body `block`: mass must be positive"),
        ({"bodies.1.mass": True}, ".bodies[1].mass", BAD + "found true"),
        ({"bodies.1.mass": 10**400}, ".bodies[1].mass", BAD),
        ({"bodies.1.kind": "dynamic"}, ".bodies[1].kind", BAD + "unknown variant `dynamic`"),
        ({"bodies.1.shape": {"box": [1, 1]}}, ".bodies[1].shape", BAD + "unknown variant `box`"),
        ({"bodies.1.shape.circle": 1}, ".bodies[1].shape", "one key"),
        ({"bodies.2.shape.circle": None}, ".bodies[2].shape", "null"),
        ({"bodies.2.shape.circle": -1}, ".bodies[2].shape.circle", "not be negative"),
        ({"bodies.1.shape.rectangle.0": -1}, ".bodies[1].shape.rectangle", "not be negative"),
        ({"bodies.2.kind": "rigid"}, ".bodies[2].shape", "Give `inertia`"),
        ({"bodies.1.inertia": 0}, ".bodies[1].inertia", "must be positive"),
        ({"bodies.1.friction": [0.5, -1]}, ".bodies[1].friction", "not be negative"),
        ({"bodies.1.restitution": -1}, ".bodies[1].restitution", "not be negative"),
        ({"bodies.0.kind": "rigid"}, ".bodies[0].kind", "a half-plane cannot move"),
        (
            {"bodies.0.shape.halfplane.normal.1": 0},
            ".bodies[0].shape.halfplane.normal",
            "direction",
        ),
        ({"bodies.0.shape": {"track": {"pieces": []}}}, ".bodies[0].shape", "`track` is not"),
        ({"bodies.1.charge": 1e-6}, ".bodies[1].charge", "`charge` is not supported"),
        ({"bodies.1.magnet": {"moment": 1}}, ".bodies[1].magnet", "`magnet` is not supported"),
        ({"bodies.1.magnetisable": {}}, ".bodies[1].magnetisable", "`magnetisable` is not"),
        ({"forces.0": {"electrostatics": {}}}, ".forces[0]", "`electrostatics` is not supported"),
        ({"forces.0": {"magnetic_field": {}}}, ".forces[0]", "`magnetic_field` is not supported"),
        ({"forces.0.spring.b.body.id": "x"}, ".forces[0].spring.b.body.id", "unknown body `x`"),
        ({"forces.0.spring.rest_length": -1}, ".forces[0].spring.rest_length", "negative"),
        (
            {"forces.2.torque": {"body": "block", "torqe": 1}},
            ".forces[2].torque.torque",
            "missing field `torque`. Is `torqe` meant",
        ),
        (
            {"forces.6.gravitation.fixed.0.mass": 0},
            ".forces[6].gravitation.fixed[0].mass",
            "fixed mass must be positive",
        ),
        ({"constraints.4.pin.a": {"fixed": [0, 0]}}, ".constraints[4].pin", "at least one body"),
        ({"constraints.1.rod.length": 0}, ".constraints[1].rod.length", "must be positive"),
        ({"constraints.2.slot.direction.0": 0}, ".constraints[2].slot.direction", "zero"),
        ({f"{ROPE}.nodes": [knot("block")]}, ".constraints[0].rope.nodes", "at least two nodes"),
        ({f"{ROPE}.nodes.2": GONE}, ".constraints[0].rope.nodes[1]", "end at a pulley"),
        ({f"{ROPE}.length": 0}, ".constraints[0].rope.length", "must be positive"),
        ({f"{ROPE}.length": 1, f"{ROPE}.nodes.1": WHEEL}, ".constraints[0].rope.length", "short"),
        (
            {f"{ROPE}.nodes.1.pulley.radius": -1},
            ".constraints[0].rope.nodes[1].pulley.radius",
            "not be negative",
        ),
        (
            {f"{ROPE}.nodes.1.pulley.wrap": "cw"},
            ".constraints[0].rope.nodes[1].pulley.wrap",
            "unknown variant `cw`. Use `clockwise` or `counter_clockwise`",
        ),
        ({"ignore_collisions.0.1": "x"}, ".ignore_collisions[0]", "unknown body `x`"),
        ({"ignore_collisions.0": ["block"]}, ".ignore_collisions[0]", "two ids"),
        ({"focus": "blok"}, ".focus", "unknown body `blok`. Did you mean `block`?"),
        ({"finish.0.when.contact.0": "x"}, ".finish[0].when.contact", "unknown body `x`"),
        ({"finish.0.hold": -1}, ".finish[0].hold", "finish.hold must not be negative"),
        ({"finish.0.wait": 1}, ".finish[0]", "unknown field `wait`"),
        ({"playback": 0}, ".playback", "playback must be positive"),
        ({"surface.center": [0, 0]}, ".surface", "Did you mean `centre`?"),
        ({"surface.radius": 0}, ".surface.radius", "must be positive"),
        (
            {"bodies.3.shape.polygon": [[0, 0], [1e200, 0], [0, 1e200]]},
            ".bodies[3].shape.polygon",
            "too extreme",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_scene_is_refused_with_its_file_place_and_words(tmp_path, changes, place, words):
    path = tmp_path / "bad.json"
    path.write_text(json.dumps(edited(changes)))
    with pytest.raises(jaxsim.SceneError) as caught:
        mechanics.load(path)
    assert str(caught.value).startswith(f"{path}: ${place}: ")
    assert words in str(caught.value)


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", '{"schema": 1, "schema": 1}'])
def test_text_that_is_no_scene_is_invalid_scene_json(text):
    with pytest.raises(ValueError, match="invalid scene JSON"):
        mechanics.Scene.from_json(text)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"world.iterations": 9}, "world: unknown field `iterations` is ignored"),
        ({"view.centre": [0, 0]}, "Did you mean `center`?"),
        ({"forces.0.spring.restlength": 1}, "Did you mean `rest_length`?"),
        ({"forces.0.spring.b.body.locl": [1, 0]}, "forces.0.spring.b.body: unknown field `locl`"),
        ({f"{ROPE}.nodes.1.pulley.mass": 1}, "nodes.1.pulley: unknown field `mass`"),
        ({"bodies.0.velocity": [1, 0]}, "ground: `velocity` is ignored"),
        ({"bodies.0.mass": 5}, "ground: `mass` is ignored"),
        ({"bodies.2.angular_velocity": 1}, "a ball: `angular_velocity` is ignored"),
        ({"bodies.2.inertia": 1}, "a ball: `inertia` is ignored"),
        ({"trails": ["a bal"]}, "Did you mean `a ball`?"),
    ],
)
def test_an_ignored_key_is_warned_of_once_changes_nothing_and_is_saved(changes, words):
    document = edited(changes)
    with pytest.warns(UserWarning) as issued:
        scene = jaxsim.from_dict(document)
    assert [(each.filename, words in str(each.message)) for each in issued] == [(__file__, True)]
    assert [words in warning for warning in scene.warnings] == [True]
    assert scene.replace({"world.dt": 0.01}).warnings == scene.warnings
    assert json.loads(scene.to_json()) == document
    same_model(scene._loaded.built, jaxsim.from_dict(FULL)._loaded.built)


@pytest.mark.parametrize(
    ("key", "item"),
    [
        ("forces", {"torque": {"body": "a ball", "torque": 1}}),
        ("forces", {"applied": {"body": "ground", "force": [1, 0]}}),
        ("forces", {"spring": {"a": on("ell"), "b": on("ell", 1, 0), "stiffness": 1}}),
        ("constraints", {"fixed_angle": {"body": "a ball", "angle": 1}}),
        ("constraints", {"pin": {"a": on("ground"), "b": {"fixed": [0, 0]}}}),
        ("constraints", {"rope": {"nodes": [knot("ground"), {"peg": [0, 1]}]}}),
    ],
)
def test_what_can_have_no_effect_is_warned_of_and_left_out(key, item):
    with pytest.warns(UserWarning, match=rf"{key}\.{len(FULL[key])}\.\w+: ignored"):
        scene = jaxsim.from_dict({**FULL, key: [*FULL[key], item]})
    plain = jaxsim.from_dict(FULL)
    same_model(scene._loaded.built, plain._loaded.built)
    assert scene.parameters() == plain.parameters()


def test_nulls_and_zeros_are_as_good_as_absence():
    nulls = ["bodies.1.friction", "bodies.1.restitution", "bodies.1.inertia", "bodies.0.mass"]
    nulls += ["bodies.1.magnet", f"{ROPE}.length", "forces.1.applied.from", "focus", "view"]
    zeros = {"bodies.1.charge": 0, "bodies.0.velocity": [0, 0], "schema": 1.0, "title": GONE}
    scene = jaxsim.from_dict(edited(dict.fromkeys(nulls) | zeros))
    same_model(scene._loaded.built, jaxsim.from_dict(FULL)._loaded.built)


def test_load_save_load_gives_the_same_document(tmp_path):
    scene = jaxsim.from_dict(FULL)
    scene.save(tmp_path / "scene.json")
    again = mechanics.Scene.load(tmp_path / "scene.json")
    assert again.to_dict() == FULL
    assert again.to_json() == scene.to_json()
    assert "20 °C" in (tmp_path / "scene.json").read_text(encoding="utf-8")
    assert again.labels == ["ground", "block", "a ball", "ell"]
    assert list(again.answers().items()) == [("Speed (m/s)", 2.0), ("Mass (kg)", 1e-7)]


def test_a_polygon_lies_where_it_is_drawn_and_turns_about_its_centroid():
    scene = described({"bodies.3.angle": np.pi / 2})
    ell = scene.bodies[4]
    close(ell.pose.position, [7 - 5 / 6, 5 / 6], 1e-15)
    close(ell.inertia, 3 / 6 + 4 / 3, 1e-14)  # Three unit squares of 1 kg, by parallel axes.
    corners = np.concatenate([figure.corners for figure in scene.figures if figure.body == 4])
    placed = {tuple(np.round(ell.pose.point(corner), 12)) for corner in corners}
    assert placed == {(7 - y, x) for x, y in ELL}


def test_a_half_plane_stays_in_world_coordinates():
    with pytest.warns(UserWarning, match="`(position|angle)` is ignored"):
        scene = described({"bodies.0.position": [3, 4], "bodies.0.angle": 1})
    pose, figure = scene.bodies[1].pose, scene.figures[0]
    close(pose.point(figure.corners[0]), [0, -9], 1e-14)
    close(pose.point(figure.normals[0]) - pose.position, [0, 1], 1e-14)


def pulley(x, y, radius, wrap):
    return {"pulley": {"center": [x, y], "radius": radius, "wrap": wrap}}


@pytest.mark.parametrize(
    ("between", "path"),
    [
        ([PULLEY], 4 + np.pi / 4 + 3),
        ([pulley(4.5, 1.5, 0, "clockwise")], 4.5 + 3.5),
        ([pulley(2, 1.4, 0.1, "clockwise"), PULLEY], 4 + np.pi / 4 + 3),  # It only grazes one.
        ([pulley(5, 2, 0.5, "counter_clockwise")], 5 + 3 * np.pi / 4 + 4),
        # Three quarters of a turn, then a tangent that crosses between the two.
        (
            [pulley(3, 2, 0.5, "counter_clockwise"), pulley(3.5, -1, 1, "counter_clockwise")],
            3 + 3 * np.pi / 4 + 3 + np.pi / 2 + 1,
        ),
        (
            [pulley(2, 1, 0.5, "clockwise"), pulley(3.5, -1, 1, "counter_clockwise")],
            5 + 0.75 * np.pi,
        ),
    ],
)
def test_a_rope_follows_common_tangents_and_arcs(between, path):
    nodes = [knot("block"), *between, knot("a ball")]
    (rope,) = described({ROPE: {"nodes": nodes, "length": 20}}).ropes
    close(rope.slack, 20 - path, 1e-13)


def test_rope_on_a_wheel_is_not_counted():
    disc = {"bodies.3.shape": {"circle": 0.5}, "bodies.3.position": [4, 1]}
    (rope,) = described({**disc, f"{ROPE}.nodes.1": WHEEL, f"{ROPE}.length": 8}).ropes
    close(rope.slack, 1, 1e-14)


@pytest.mark.parametrize(
    ("vertices", "words"),
    [
        ([[0, 0], [1, 0]], "at least three vertices"),
        ([[0, 0], [1, 1], [3, 3]], "no area"),
        ([[1, 1]] * 3, "no area"),
        ([[0, 0], [1, 1], [1, 0], [0, 1]], "crosses"),
        ([[0, 0], [2, 0], [2, 2], [1, 0], [0, 2]], "touches"),
        ([[0, 0], [2, 0], [1, 0], [1, 1]], "touches"),
        ([[np.cos(a), np.sin(a)] for a in np.arange(5) * 0.8 * np.pi], "crosses"),
    ],
)
def test_a_bad_outline_is_refused(vertices, words):
    with pytest.raises(ValueError, match=rf"shape\.polygon: body `ell`: .*{words}"):
        described({"bodies.3.shape.polygon": vertices})


@pytest.mark.parametrize(
    ("vertices", "corners"),
    [
        ([[0, 0], [1, 0], [2, 0], [2, 1], [2, 1], [0, 1], [0, 0]], [4]),
        (ELL, [4, 4]),
        ([[1, 0], [2, 0], [2, 2], [3, 2], [3, 3], [0, 3], [0, 2], [1, 2]], [4, 4]),
        ([[0, 0], [3, 0], [3, 3], [2, 3], [2, 1], [1, 1], [1, 3], [0, 3]], [4, 4, 4]),
    ],
    ids=["rectangle", "L", "T", "U"],
)
def test_letters_split_into_few_parts(vertices, corners):
    assert list(map(len, polygons.split(tuple(map(tuple, vertices))).parts)) == corners


def test_a_finely_drawn_bowl_has_a_part_for_each_side_and_no_slivers():
    turns = np.linspace(0, np.pi, 60)
    box = [(-1.2, 0), (-1.2, -1.2), (1.2, -1.2), (1.2, 0)]
    vertices = (*zip(np.cos(turns), -np.sin(turns), strict=True), *box)
    parts = polygons.split(vertices).corners(np.array(vertices))
    assert len(parts) == 59
    for corners in parts:
        normals = polygons.outward_normals(corners)
        angles = np.arccos(-(normals * np.roll(normals, 1, axis=0)).sum(axis=1))
        # Diagonals alone would meet the curve at as little as 0.01 rad.
        assert angles[np.isclose(np.hypot(*corners.T), 1)].min() > 0.2


def area(points):
    x, y = np.transpose(points)
    return (x * np.roll(y, -1) - y * np.roll(x, -1)).sum() / 2


@st.composite
def stars(draw):
    radii = np.array(draw(st.lists(st.floats(0.05, 1), min_size=3, max_size=24)))
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)


@st.composite
def skylines(draw):
    """Columns side by side, whose vertices repeat and line up in every way."""
    columns = draw(
        st.lists(st.tuples(st.integers(-3, 0), st.integers(1, 4)), min_size=1, max_size=8)
    )
    under, over = (
        [(x + side, column[end]) for x, column in enumerate(columns) for side in (0, 1)]
        for end in (0, 1)
    )
    return np.array(under + over[::-1], float)


@settings(deadline=None, derandomize=True)
@given(stars() | skylines(), st.booleans(), st.sampled_from([0, 0.3]), st.sampled_from([1e-3, 1e6]))
def test_convex_parts_tile_a_polygon(outline, clockwise, angle, scale):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    vertices = (outline[:: -1 if clockwise else 1] @ turn + 5) * scale
    split = polygons.split(tuple(map(tuple, vertices)))
    parts = split.corners(vertices)
    close(sum(map(area, parts)), abs(area(vertices)), rtol=1e-7)
    probes = np.random.default_rng(0).uniform(vertices.min(axis=0), vertices.max(axis=0), (300, 2))
    # Being within every side's line is being within the part only if it is convex.
    heights = [((probes[:, None] - part) * polygons.outward_normals(part)).sum(2) for part in parts]
    covering = sum((height < 0).all(axis=1) for height in heights)
    close(covering, Path(vertices).contains_points(probes))
    assert split.holds(vertices)


def test_parameters_are_named_by_the_files_keys_and_list_defaults():
    scene = jaxsim.from_dict(FULL)
    listed = scene.parameters()
    expected = {
        "world.gravity.y": -9.8,
        "world.dt": 0.001,
        "block.friction.1": 0,
        "block.restitution": 1,
        "block.shape.rectangle.0": 0.8,
        "a ball.shape.circle": 0,
        "ell.shape.polygon.4.y": 2,
        "ground.shape.halfplane.offset": -9,
        "forces.0.spring.stiffness": 5,
        "forces.1.applied.until": 2,
        "forces.5.driving.phase": 0,
        "forces.6.gravitation.fixed.0.at.y": 9,
        "constraints.0.rope.nodes.1.pulley.radius": 0.5,
        "constraints.0.rope.nodes.2.attach.local.x": 0,
    }
    assert expected.items() <= listed.items()
    unlisted = {"block.inertia", "forces.1.applied.from", f"{ROPE}.length"}
    assert not listed.keys() & {*unlisted, "ground.mass", "a ball.angular_velocity"}
    assert scene.replace(listed) is scene


SETTINGS = {
    "block.friction.1": 0.25,
    "block.inertia": 2.0,
    "a ball.velocity": [1.0, 2.0],
    "ell.shape.polygon.3.x": 1.25,
    "forces.0.spring.a.fixed.y": 4.0,
    f"{ROPE}.length": 9.0,
    f"{ROPE}.nodes.1.pulley.radius": 0.25,
}
AS_WRITTEN = {
    "bodies.1.friction": [0, 0.25],
    "bodies.1.inertia": 2,
    "bodies.2.velocity": [1, 2],
    "bodies.3.shape.polygon.3.0": 1.25,
    "forces.0.spring.a.fixed.1": 4,
    f"{ROPE}.length": 9,
    f"{ROPE}.nodes.1.pulley.radius": 0.25,
}


def test_setting_parameters_edits_the_file_and_makes_its_answers_stale():
    scene = jaxsim.from_dict(FULL)
    with pytest.warns(UserWarning, match="answers: they are stale") as issued:
        changed = scene.replace(SETTINGS)
    assert [each.filename for each in issued] == [__file__]
    assert changed.to_dict() == edited(AS_WRITTEN)
    assert scene.to_dict() == FULL


def test_traced_parameters_build_the_edited_file_or_mark_the_run(x64):
    scene = jaxsim.from_dict(FULL)

    @jax.jit
    def arrays(values):
        built = scene._loaded.build(values)
        return built.model, built.state

    expected = jaxsim.from_dict(edited(AS_WRITTEN))._loaded.built
    same_model(type(expected)(*arrays(SETTINGS), {}, []), expected, 1e-13)
    # The vertex makes a notch in one of the convex parts.
    for bad in ({"ell.shape.polygon.3.x": -0.5}, {"block.inertia": 0.0}, {f"{ROPE}.length": -1.0}):
        assert arrays(SETTINGS | bad)[1].status == jaxsim.Status.INVALID_PARAMETER


def test_points_and_a_rope_end_on_its_peg_have_finite_derivatives(x64):
    nodes = [knot("block"), pulley(4.5, -2, 0, "clockwise"), knot("a ball")]
    scene = jaxsim.from_dict(edited({ROPE: {"nodes": nodes, "length": 9}}))

    def total(values):
        built = scene._loaded.build(values)
        return sum(leaf.sum() for leaf in jax.tree.leaves((built.model, built.state)))

    values = {
        name: x for name, x in scene.parameters().items() if name.startswith((ROPE, "a ball"))
    }
    slopes = jax.jit(jax.grad(total))(values)
    assert [name for name, slope in slopes.items() if not np.isfinite(slope)] == []
    assert slopes[f"{ROPE}.length"] != 0


def test_ids_that_look_like_paths_are_not_misread():
    names = ["world", "world.gravity", "constraints.0.fixed_angle"]
    body = {"kind": "rigid", "mass": 1, "shape": {"circle": 1}}
    held = [{"fixed_angle": {"body": "world", "angle": 0.5}}]
    bodies = [{"id": name, **body} for name in names]
    scene = jaxsim.from_dict(
        {"schema": 1, "world": FULL["world"], "bodies": bodies, "constraints": held}
    )
    values = {name: index + 1.0 for index, name in enumerate(scene.parameters())}
    changed = scene.replace(values)
    assert changed.parameters() == values
    document = changed.to_dict()
    assert [each["mass"] for each in document["bodies"]] == [values[f"{n}.mass"] for n in names]
    assert document["world"]["gravity"] == [values["world.gravity.x"], values["world.gravity.y"]]
    assert document["constraints"][0]["fixed_angle"]["angle"] != 0.5


def test_a_scenarios_own_parameters_rewrite_its_file_and_answers():
    scene = mechanics.scenario("projectile")
    assert {"angle": 45, "ball.mass": 1}.items() <= scene.parameters().items()
    expected = mechanics.scenario("projectile", angle=30).to_dict()
    assert expected["answers"] != scene.to_dict()["answers"]
    assert scene.replace({"angle": 30}).to_dict() == expected
    assert scene.replace({**scene.parameters(), "angle": 30}).to_dict() == expected


def test_a_scenarios_fields_are_edited_on_top_of_its_parameters_in_any_order():
    scene = mechanics.scenario("projectile")
    own, field = {"angle": 30}, {"ball.velocity.x": 1}
    with warnings.catch_warnings(action="ignore"):
        ways = [scene.replace(own | field), scene.replace(field).replace(own)]
    with pytest.warns(UserWarning, match="stale"):
        ways.append(scene.replace(own).replace(field))
    for way in ways:
        close(way.to_dict()["bodies"][1]["velocity"], [1, 20 * np.sin(np.pi / 6)], 1e-14)
        assert way.answers() == scene.replace(own).answers()
        assert "stale" in way.warnings[0]


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="unknown scenario"):
        mechanics.scenario("attwood")
    with pytest.raises(ValueError, match="m3"):
        mechanics.scenario("atwood", m3=1)
    with pytest.raises(ValueError, match="Did you mean 'angle'"):
        mechanics.scenario("projectile").replace({"angel": 1})
