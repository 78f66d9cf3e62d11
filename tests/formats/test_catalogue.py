"""The documents that the catalogue writes. `test_scenarios.py` runs them."""

import itertools
import json
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._scenarios import catalogue, find

# Each id, with its duration, parameters, and bodies with the focus starred.
SOLITON = {
    "free-fall": (4, "height=20", "ground, ball*"),
    "thrown-upward": (4, "speed=15", "ground, ball*"),
    "stopping-distance": (4, "speed=10 friction=0.5", "ground, block*"),
    "projectile": (5, "speed=20 angle=45", "ground, ball*"),
    "projectile-from-height": (5, "speed=15 angle=30 height=10", "ground, cliff, ball*"),
    "projectile-on-incline": (5, "speed=15 elevation=30 slope=25", "slope, ball*"),
    "circular-motion": (4, "radius=1 speed=3 mass=0.5", "stone*"),
    "incline-friction": (
        3,
        "angle=30 mass=2 static_friction=0.5 kinetic_friction=0.4",
        "ground, incline, block*",
    ),
    "pushed-block": (3, "push=8 mass=2 static_friction=0.5 kinetic_friction=0.3", "ground, block*"),
    "connected-blocks": (
        3,
        "m1=2 m2=3 force=10 friction=0",
        "ground, block behind*, block in front",
    ),
    "lift": (3, "mass=60 acceleration=2", "lift floor, person*"),
    "recoil": (2, "gun=5 shell=0.5 speed=20", "ground, gun*, shell"),
    "atwood": (2, "m1=2 m2=3 height=5", "floor, m1, m2*"),
    "table-and-hanging-mass": (2, "m1=4 m2=1 friction=0", "table, floor, block*, hanging mass"),
    "collision-1d": (4, "m1=1 u1=3 m2=2 u2=0 restitution=1", "ground, mass 1*, mass 2"),
    "vertical-circle": (4, "length=1 speed=7 mass=0.5", "bob*"),
    "spring-compression": (5, "mass=1 speed=3 stiffness=100", "ground, wall, block*"),
    "ball-on-spring": (4, "mass=1 height=1 stiffness=500", "ground, ball*"),
    "oblique-collision": (6, "speed=4 offset=0.5", "incoming disc*, struck disc"),
    "rolling": (3, "angle=25 inertia_ratio=0.5 static_friction=0.3", "ground, incline, disc*"),
    "atwood-massive": (2, "m1=2 m2=3 pulley_mass=4", "floor, pulley, m1, m2*"),
    "flywheel": (3, "wheel_mass=10 radius=0.5 mass=2", "floor, wheel, mass*"),
    "seesaw": (3, "m1=3 d1=1 m2=2 d2=1.5", "plank*, m1, m2"),
    "torque-on-rod": (2, "torque=4 mass=2 length=2", "rod*"),
    "circular-orbit": (11000, "altitude=400", "Earth, satellite*"),
    "elliptical-orbit": (22000, "perigee=400 boost=1.2", "Earth, satellite*"),
    "escape-velocity": (10000, "speed=8", "Earth, rocket*"),
    "spring-mass": (6, "mass=1 stiffness=20 amplitude=0.6", "ground, wall, block*"),
    "vertical-spring": (4, "mass=1 stiffness=40", "ceiling, mass*"),
    "springs-in-series": (4, "k1=30 k2=60 mass=1 amplitude=0.5", "ground, wall, block*, join"),
    "springs-in-parallel": (4, "k1=30 k2=60 mass=1 amplitude=0.5", "ground, wall, block*"),
    "simple-pendulum": (8, "length=2 amplitude=20", "bob*"),
    "damped-oscillator": (
        10,
        "mass=1 stiffness=20 damping=0.5 amplitude=0.8",
        "ground, wall, block*",
    ),
    "driven-oscillator": (
        30,
        "mass=1 stiffness=20 damping=0.5 force=2 frequency=4",
        "ground, wall, block*",
    ),
    "coupled-oscillators": (
        16,
        "mass=1 stiffness=20 coupling=2 first=0.4 second=0",
        "ground, left wall, right wall, left block*, right block",
    ),
}
DISPLAY = ("answers", "finish", "view", "focus")

every_scenario = pytest.mark.parametrize("id", SOLITON)


def document(id, **values):
    return find(id).document(values, Findings(id))


def warnings(id, **values):
    findings = Findings(id)
    find(id).document(values, findings)
    return findings.warnings


def answers(id, **values):
    return {answer["name"]: answer["value"] for answer in document(id, **values)["answers"]}


def body(id, name, **values):
    return next(each for each in document(id, **values)["bodies"] if each["id"] == name)


def entry(id):
    return next(each for each in catalogue() if each["id"] == id)


def physics(document):
    return {key: value for key, value in document.items() if key not in DISPLAY}


def numbers(document):
    leaves = jax.tree.leaves(physics(document))
    return [leaf for leaf in leaves if isinstance(leaf, float | jax.Array)]


def structure(document):
    return jax.tree.map(lambda x: 0 if isinstance(x, float | jax.Array) else x, physics(document))


def test_the_catalogue_is_solitons_in_order():
    assert [each["id"] for each in catalogue()] == list(SOLITON)


@every_scenario
def test_parameters_bodies_and_focus_are_solitons(id):
    duration, parameters, bodies = SOLITON[id]
    listed, written = entry(id), document(id)
    assert listed["duration"] == duration
    assert " ".join(f"{p['name']}={p['default']:g}" for p in listed["params"]) == parameters
    starred = [b["id"] + "*" * (b["id"] == written["focus"]) for b in written["bodies"]]
    assert ", ".join(starred) == bodies
    assert listed["dt"] == written["world"]["dt"]
    assert warnings(id) == []


def test_entries_are_plain_json_and_fresh_copies():
    entries = catalogue()
    assert json.loads(json.dumps(entries)) == entries
    for each in entries:
        assert list(each) == ["id", "title", "description", "syllabus", "params", "dt", "duration"]
        assert list(each["syllabus"]) == ["class", "chapter", "topic"]
        for parameter in each["params"]:
            assert list(parameter) == ["name", "label", "unit", "min", "max", "step", "default"]
            assert parameter["min"] <= parameter["default"] <= parameter["max"]
    entries[0]["params"][0]["default"] = -1
    assert catalogue()[0]["params"][0]["default"] == 20


@every_scenario
def test_every_corner_of_the_sliders_writes_finite_json_of_one_structure(id):
    scenario, expected = find(id), structure(document(id))
    sliders = [(each["min"], each["max"]) for each in entry(id)["params"]]
    for corner in itertools.product(*sliders):
        written = document(id, **dict(zip(scenario.defaults, corner, strict=True)))
        assert {type(leaf) for leaf in jax.tree.leaves(written)} <= {str, bool, int, float}
        assert json.loads(json.dumps(written, allow_nan=False)) == written
        assert structure(written) == expected


@every_scenario
def test_tracing_gives_the_same_scene_and_finite_gradients(id, x64):
    scenario, plain = find(id), document(id)

    def write(values):
        findings = Findings(id)
        traced = scenario.document(dict(zip(scenario.defaults, values, strict=True)), findings)
        assert not traced.keys() & DISPLAY
        assert structure(traced) == structure(plain)
        return numbers(traced), findings.valid

    # Scalars and no `jit`, so that all scenarios share a few dozen compiled operations.
    defaults = [jnp.asarray(value, float) for value in scenario.defaults.values()]
    traced, pull_back, valid = jax.vjp(write, defaults, has_aux=True)
    assert valid
    np.testing.assert_allclose(np.array(traced), numbers(plain), rtol=1e-14, atol=1e-14)

    weights = np.random.default_rng(0).uniform(1, 2, len(traced))
    (gradient,) = pull_back(list(weights))
    for (name, value), slope in zip(scenario.defaults.items(), gradient, strict=True):
        # One-sided, since some defaults are the least or the greatest possible value.
        nudge = -1e-6 if value else 1e-6
        change = np.subtract(numbers(document(id, **{name: value + nudge})), numbers(plain))
        assert slope == pytest.approx(weights @ change / nudge, rel=1e-4, abs=1e-7), name


@pytest.mark.parametrize(
    ("id", "values", "label", "expected"),
    [
        ("free-fall", {"height": 19.6}, "Time to reach the ground (s)", 2),
        ("projectile", {"speed": 28, "angle": 30}, "Maximum height (m)", 10),
        ("projectile-from-height", {"angle": 0, "height": 44.1}, "Horizontal range (m)", 45),
        ("atwood", {}, "Tension (N)", 23.52),
        ("table-and-hanging-mass", {"m1": 2, "friction": 0.15}, "Acceleration (m/s²)", 6.86 / 3),
        ("collision-1d", {"restitution": 0}, "Kinetic energy lost (J)", 3),
        ("vertical-circle", {}, "Tension at the top if it gets there (N)", 0),
        ("flywheel", {}, "Acceleration of the mass (m/s²)", 2.8),
        # At 90°, K is Γ(1/4)² / 4√π.
        (
            "simple-pendulum",
            {"length": 9.8, "amplitude": 90},
            "Period, exact (s)",
            math.gamma(0.25) ** 2 / math.sqrt(math.pi),
        ),
        # Kinetic friction of 0.4 would stop the block at once on a slope of 0.36.
        ("incline-friction", {"angle": 20, "static_friction": 0}, "Slides? (1 = yes)", 0),
        ("collision-1d", {"u2": 4}, "Final speed 2 (m/s)", 4),
    ],
)
def test_answers_worked_by_hand(id, values, label, expected):
    assert answers(id, **values)[label] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("id", "values", "labels"),
    [
        ("stopping-distance", {"friction": 0}, ["Deceleration (m/s²)"]),
        (
            "damped-oscillator",
            {"damping": 0},
            ["Oscillates? (1 = yes)", "Period without damping (s)", "Period (s)"],
        ),
        (
            "driven-oscillator",
            {"damping": 0, "stiffness": 16},
            ["Natural frequency ω₀ (rad/s)", "Frequency of the largest swing (rad/s)"],
        ),
        (
            "coupled-oscillators",
            {"coupling": 0},
            ["Period moving together (s)", "Period moving against each other (s)"],
        ),
    ],
)
def test_infinite_answers_are_left_out(id, values, labels):
    assert list(answers(id, **values)) == labels


def test_a_whole_document():
    written = document("atwood", m1=4, height=6)
    hanging = {"kind": "particle", "shape": {"circle": 0.2}, "restitution": 0}
    assert written["world"] == {"gravity": [0, -9.8], "dt": 1e-3}
    assert written["bodies"] == [
        {
            "id": "floor",
            "kind": "static",
            "shape": {"halfplane": {"normal": [0, 1], "offset": -8.5}},
            "friction": [0.5, 0.4],
        },
        {"id": "m1", "mass": 4, "position": [-0.4, -6], **hanging},
        {"id": "m2", "mass": 3, "position": [0.4, -6], **hanging},
    ]
    pulley = {"pulley": {"center": [0, 0], "radius": 0.4, "wrap": "clockwise"}}
    nodes = [{"attach": {"body": "m1"}}, pulley, {"attach": {"body": "m2"}}]
    assert written["constraints"] == [{"rope": {"nodes": nodes}}]
    assert "forces" not in written
    assert written["focus"] == "m1"
    assert [rule["when"] for rule in written["finish"]] == [
        {"contact": ["m1", "floor"]},
        {"contact": ["m2", "floor"]},
        {"rest": 0.5},
        {"time": 2},
    ]


def test_values_that_the_set_up_adjusts():
    across, up = body("projectile-on-incline", "ball", elevation=80)["velocity"]
    assert math.degrees(math.atan2(up, across)) == pytest.approx(85)
    assert body("atwood-massive", "pulley", pulley_mass=0)["mass"] == 1e-6
    assert body("springs-in-series", "join")["mass"] == pytest.approx(0.002)
    assert body("springs-in-series", "join", k1=940)["mass"] == pytest.approx(0.004)


@pytest.mark.parametrize(
    ("id", "name", "values", "steps"),
    [
        # 2.05 periods take 11,400 s, 15,600 s, 42,800 s, 177,000 s and 5 million s.
        ("circular-orbit", "altitude", [400, 2000, 10000, 35786, 384000], [1, 2, 5, 20, 60]),
        ("elliptical-orbit", "boost", [1, 1.2, 1.3], [1, 2, 10]),
        # The flights are watched for 230 s, 4,800 s, 8,800 s, 6 hours and 3 hours.
        ("escape-velocity", "speed", [1, 8, 9, 11, 12], [0.5, 0.5, 1, 2, 1]),
    ],
)
def test_an_orbits_step_follows_its_period(id, name, values, steps):
    assert find(id).step({name: np.array(values)}).tolist() == steps
    assert [document(id, **{name: value})["world"]["dt"] for value in values] == steps
    traced = jax.vmap(lambda value: document(id, **{name: value})["world"]["dt"])
    assert traced(jnp.array(values, float)).tolist() == steps


@pytest.mark.filterwarnings("error")
def test_steps_broadcast_and_an_impossible_orbit_takes_few():
    values = {"perigee": np.array([[400], [5000]]), "boost": np.array([1, 1.5])}
    assert find("elliptical-orbit").step(values).tolist() == [[1, 60], [2, 60]]
    assert find("vertical-circle").step({"speed": np.arange(3)}).tolist() == 1e-4


def test_unknown_names_are_refused():
    with pytest.raises(SceneError, match=r"unknown scenario `atwod`\. Did you mean 'atwood'"):
        find("atwod")
    with pytest.raises(SceneError, match=r"unknown scenario `cyclotron`\. Charges and magnets"):
        find("cyclotron")
    with pytest.raises(SceneError, match=r"unknown parameter `mass`.*`m1`, `m2`, `height`"):
        document("atwood", mass=1)


@pytest.mark.parametrize(
    ("id", "name", "value", "words"),
    [
        ("atwood", "m1", 0, "be positive"),
        ("atwood", "m1", math.inf, "be finite"),
        ("collision-1d", "u2", math.nan, "be finite"),
        ("collision-1d", "restitution", 1.1, "be from 0 to 1"),
        ("incline-friction", "angle", 90, "be above 0 and below 90"),
        ("pushed-block", "static_friction", -0.1, "not be negative"),
        ("lift", "acceleration", -10, "be at least -9.8"),
        ("oblique-collision", "offset", 1, "be above -1 and below 1"),
        ("elliptical-orbit", "boost", 1.42, "be at least 1 and below √2"),
    ],
)
def test_an_impossible_value_raises_or_marks_its_run(id, name, value, words):
    with pytest.raises(SceneError, match=f"{id}: parameter `{name}`: must {words}"):
        document(id, **{name: value})

    def is_valid(value):
        findings = Findings(id)
        find(id).document({name: value}, findings)
        return findings.valid

    assert jax.vmap(is_valid)(jnp.array([find(id).defaults[name], value])).tolist() == [True, False]


@pytest.mark.parametrize("value", ["3", None, True, 1j, [1, 2], np.ones(2)])
def test_a_value_must_be_one_number(value):
    with pytest.raises(SceneError, match=r"parameter `m1`: must be a (single )?number"):
        document("atwood", m1=value)


def test_values_that_overflow_are_refused():
    with pytest.raises(SceneError, match="too large"):
        document("projectile", speed=1e200)


@pytest.mark.parametrize(
    ("id", "values", "words"),
    [
        ("free-fall", {"height": 1000}, "height: is outside its usual range of 0.5 to 200 m"),
        ("pushed-block", {"static_friction": 0.1}, "`kinetic_friction` exceeds"),
        ("collision-1d", {"u2": 3}, "never meet"),
        ("spring-compression", {"mass": 10, "speed": 10}, "reaches the wall"),
        ("ball-on-spring", {"mass": 10, "height": 5}, "reaches the ground"),
        ("seesaw", {"d1": 0.2, "d2": 0.2}, "overlap"),
        ("driven-oscillator", {"force": 10, "frequency": 4.5}, "reaches the wall"),
    ],
)
def test_a_possible_value_that_spoils_the_problem_only_warns(id, values, words):
    (warning,) = warnings(id, **values)
    assert words in warning
