"""What holds for any scene, tried on seeded random ones. They share a few compiled structures."""

import collections
import random

import jax
import numpy as np
import pytest
from mutations import TEXTS, mutated
from rigs import DT, ROOT, body, close, joint, rotate, total_energy, turn, weightless

import jaxsim
from bench.properties import FAMILIES, try_scene

pytestmark = pytest.mark.long


def assert_survives_saving(scene, path):
    scene.save(path)
    again = jaxsim.load(path)
    assert again.to_json() == scene.to_json()
    built = [(own._loaded.built.model, own._loaded.built.state) for own in (scene, again)]
    jax.tree.map(np.testing.assert_array_equal, *built)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:this run cannot be trusted")
@pytest.mark.parametrize("kind", TEXTS)
def test_a_mutated_file_is_refused_or_else_runs_and_survives_saving(tmp_path, kind):
    (path := tmp_path / "scene").write_text(TEXTS[kind])
    usual, fates = jaxsim.load(path)._loaded.built.model.topology, collections.Counter()
    for seed in range(150):
        path.write_bytes(mutated(TEXTS[kind], random.Random(seed)))
        try:
            scene = jaxsim.load(path)
        except jaxsim.SceneError as error:
            assert str(error).startswith(f"{path}: ")
            fates["refused"] += 1
            continue
        assert scene.replace(scene.parameters()) is scene
        assert_survives_saving(scene, tmp_path / "saved")
        if scene._loaded.built.model.topology == usual:  # Any other would cost a compilation.
            run = scene.run(3 * scene.dt, 1)
            assert np.isfinite(run.body(scene.bodies[-1])["position"]).all() or run.status != "ok"
            fates["ran"] += 1
    assert min(fates["refused"], fates["ran"]) > 20


def test_every_example_survives_saving(tmp_path):
    scenes = [jaxsim.scenario(entry["id"]) for entry in jaxsim.catalogue()]
    for scene in [*scenes, *map(jaxsim.load, sorted((ROOT / "scenes").glob("*/*.*[gnf]")))]:
        assert_survives_saving(scene, tmp_path / "saved")


def mechanism(kinds, seed):
    """A free tree of tumbling bodies. The kinds of joint alone decide its structure."""
    tree, draw = random.Random(str(kinds)), np.random.default_rng(seed)
    masses = 10 ** draw.uniform(-1, 1, len(kinds) + 1)
    inertias = masses[:, None] * draw.uniform(0.02, 0.04, (len(masses), 3))
    parts = [
        body(
            f"b{index}",
            draw.normal(0, 0.3, 3),
            rotation=turn(draw.normal(size=3), draw.uniform(0, 170)),
            spin=draw.normal(0, 2, 3),
            velocity=draw.normal(0, 0.5, 3),
            mass=mass,
            inertia=[*inertia, 0, 0, 0],
        )
        for index, (mass, inertia) in enumerate(zip(masses, inertias, strict=True))
    ]
    for child, kind in enumerate(kinds, 1):
        fields = {"anchorA": draw.normal(0, 0.2, 3)}
        if kind in ("hinge", "slider"):
            fields["axis"] = draw.normal(size=3)
        if kind in ("hinge", "spring"):
            fields["damping"] = draw.uniform(0, 0.05) * (seed % 2)
        if kind == "spring":
            fields["stiffness"] = draw.uniform(1, 20)
        parts.append(joint(f"j{child}", kind, f"b{child}", f"b{tree.randrange(child)}", **fields))
    return weightless(*parts), masses, inertias


def momenta(run, masses, inertias):
    linear = angular = 0
    for name, mass, inertia in zip(run.labels, masses, inertias, strict=True):
        own = run.body(name)
        spin = rotate(own["rotation"] * [-1, -1, -1, 1], own["angular_velocity"])
        linear += mass * own["velocity"]
        angular += mass * np.cross(own["position"], own["velocity"])
        angular += rotate(own["rotation"], inertia * spin)
    return linear, angular


@pytest.mark.parametrize("kinds", [("hinge", "slider", "ball"), ("fixed", "spring", "hinge")])
def test_a_random_mechanism_keeps_its_momentum_gains_no_energy_and_suits_both_back_ends(kinds):
    for seed in range(8):
        scene, masses, inertias = mechanism(kinds, seed)
        run, reference = (scene.run(1.0, 10, backend=name) for name in ("fused", "xla"))
        (linear, angular), energy = momenta(run, masses, inertias), total_energy(run)
        close(linear, linear[0], 1e-11)  # Rounding.
        # A joint is left open by its solve's tolerance, which gives its force that much lever.
        close(angular, angular[0], 1e-7)
        # A second-order step keeps the energy to the square of the angle that it turns through.
        spins = [np.linalg.norm(run.body(name)["angular_velocity"], axis=1) for name in run.labels]
        assert (energy - np.minimum.accumulate(energy)).max() < energy[0] * (
            np.max(spins) * DT
        ) ** 2
        for name in run.labels:  # Rounding, grown by a second of tumbling.
            for key, values in run.body(name).items():
                close(values, reference.body(name)[key], 1e-9)


@pytest.mark.parametrize(
    ("family", "also"),
    [
        ("sphere and capsule", ()),
        ("hull and sphere in a room", ()),
        ("box and cylinder", ()),
        ("planar, rod, free", ()),
        ("slider, ball as rows, hung", ()),
        ("rope, spring, free", (72,)),  # A faint vibration is all that moves.
        ("spring, fixed, hung", (26,)),  # A stiff spring starts at its rest length.
        ("ball, in a room", (30,)),  # Restitution with friction would double the energy.
        ("planar triangle and point in a room", (67,)),  # The floor is thinner than the skin.
        ("planar box and disc with a rope in a room", (3,)),
        ("planar box and disc with a spring", ()),
        ("planar box and disc with a gravitation", ()),
    ],
)
def test_a_random_scene_over_six_decades_is_right_or_is_not_ok(family, also):
    fates = [try_scene(FAMILIES[family], seed) for seed in (*range(8), *also)]
    assert not any(faults for _, faults in fates)
    assert sum(status == "ok" for status, _ in fates) >= 6
    assert all(status == "ok" for status, _ in fates[8:])


@pytest.mark.parametrize(
    ("family", "seed"),
    [
        ("box and box", 21),  # An edge slides over an edge at 10,000 rad/s.
        ("hull and hull", 19),  # A contact moves to another slot, without gravity to hold it.
        ("cylinder and cylinder", 130),  # Their spin presses them together again after a blow.
        ("planar, rod, free", 140),  # A body glides far out over a spinning one.
        ("ball, planar, hung", 145),
        ("rope, spring, free", 31),  # A rope snaps taut at some phase of a stiff spring.
        ("rod, rope, hung", 111),  # A link of 3 g snaps straight under 8.5 kg.
        ("ball, in a room", 32),  # An impact spins a mechanism up.
        ("planar box and disc with a pin in a room", 47),
        ("planar disc and box in a room", 123),  # A wedge under 6,000 times its weight.
        ("planar box and disc with a rope in a room", 189),  # A disc rolls round a corner.
    ],
)
def test_a_random_scene_that_needs_short_parts_is_right(family, seed):
    assert try_scene(FAMILIES[family], seed) == ("ok", {})


def test_a_slide_that_is_whirled_too_fast_for_long_is_not_ok():
    assert try_scene(FAMILIES["ball, planar, hung"], 93)[0] == "step too long"  # It gained 280 %.
