"""Springs, orbits, spins and coins that are too fast for the step. Trees: test_splitting.py."""

import jax
import numpy as np
import planes
import pytest
import solids
from rigs import DT, body, box, close, drive, floor, hinge, joint, sphere, total_energy, turn
from rigs import weightless as in_space

import jaxsim

pytestmark = [
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]
PHASE = 0.1  # rad: the most of a vibration in one part. Its pitch is then off by PHASE² / 12.


def planar_spring(stiffness=5e6, **forces):
    spring = {"a": {"fixed": (0, 0)}, "b": planes.on("it"), "stiffness": stiffness}
    loads = [{"spring": spring | {"rest_length": 1}}, *({k: v} for k, v in forces.items())]
    return planes.scene(planes.point("it", (1.01, 0)), gravity=(0, 0), forces=loads)


def rig_spring(stiffness=5e6):
    spring = joint("spring", "spring", "it", stiffness=stiffness, damping=0, min=1, max=1)
    return in_space(body("it", (1.01, 0, 0), sphere()), spring)


def driven_slider(stiffness=5e6):
    rail = joint("rail", "slider", "it", axis=(1, 0, 0), anchorA=(0, 0, 0), anchorB=(0, 0, 0))
    motor = drive("motor", "rail", mode="position", target=1, stiffness=stiffness, damping=0)
    return in_space(body("it", (1.01, 0, 0), sphere()), rail, motor)


@pytest.mark.parametrize("make", [planar_spring, rig_spring, driven_slider])
def test_a_stiff_spring_keeps_its_amplitude_and_its_pitch_or_is_not_ok(make):
    for stiffness in (1e4, 5e6, 3e7, 4e8):
        run = make(stiffness).run(0.1, 1)
        stretch, phase = run.body("it")["position"][:, 0] - 1, stiffness**0.5 * run.t
        assert 0.0099 < np.abs(stretch[1:]).max() < 0.01 * (1 + PHASE**2)
        close(stretch, 0.01 * np.cos(phase), 0.01 * phase[-1] * PHASE**2 / 12 + 1e-5)
    with pytest.warns(RuntimeWarning, match="step too long"):
        make(1e10).run(0.01)


def test_a_stiff_spring_has_its_whole_force_from_the_first_sample():
    run = rig_spring().run(0.01)
    stretch = run.body("it")["position"][:, 0] - 1
    close(run.joint("spring")["force"][:, 0], -5e6 * stretch, 5e4 * PHASE**2)


def test_a_stiff_spring_is_right_in_step_and_rollout_and_in_its_gradient():
    def end(stiffness):
        model, state = planar_spring().compile({"forces.0.spring.stiffness": stiffness})
        return jaxsim.step(model, jaxsim.rollout(model, state, 9, 9).state).position[1, 0] - 1

    value, slope = jax.value_and_grad(end)(5e6)
    phase = 5e6**0.5 * 10 * DT
    close(value, 0.01 * np.cos(phase), 0.01 * phase * PHASE**2 / 12)
    close(slope, -0.01 * np.sin(phase) * phase / 1e7, rtol=0.01)


def test_a_stiff_spring_resonates_with_a_force_that_is_faster_than_the_step():
    pitch = 3000.0
    shake = {"body": "it", "amplitude": (1e3, 0), "angular_frequency": pitch}
    run = planar_spring(pitch**2, driving=shake).replace({"it.position.x": 1}).run(0.02, 1)
    growth = 1e3 / (2 * pitch) * run.t
    close(run.body("it")["position"][:, 0] - 1, growth * np.sin(pitch * run.t), 0.02 * growth[-1])


def test_a_light_hook_on_a_heavy_block_needs_no_shorter_step():
    spring = {
        "a": {"fixed": (-1, 0)},
        "b": planes.on("hook"),
        "stiffness": 1e4,
        "rest_length": 0.99,
    }
    hooked = planes.scene(
        planes.point("block", (0.1, 0), mass=100),
        planes.point("hook", (0, 0), mass=1e-9),
        constraints=[{"rod": {"a": planes.on("hook"), "b": planes.on("block")}}],
        forces=[{"spring": spring}],
        gravity=(0, 0),
    )
    run = hooked.run(0.3)
    close(run.body("hook")["position"][:, 0], 0.01 * (np.cos(10 * run.t) - 1), 1e-6)


def test_a_slack_spring_that_snaps_taut_gives_back_what_it_took():
    cord = joint("cord", "spring", "it", stiffness=1e7, damping=0, max=1)
    run = in_space(body("it", (0.9123, 0, 0), sphere(), velocity=(10, 0, 0)), cord).run(0.03)
    close(run.body("it")["velocity"][-1, 0], -10, rtol=PHASE**2)


def test_a_comet_keeps_its_energy_through_a_pass_that_takes_less_than_a_step():
    sun = {"gravitation": {"constant": 1, "fixed": [{"at": (0, 0), "mass": 1}]}}
    comet = planes.point("it", (1, 0), velocity=(0, 0.1))  # It passes at 5 mm and 20 m/s.
    run = planes.scene(comet, forces=[sun], gravity=(0, 0)).run(2.24, 1)
    close(total_energy(run)[-1], total_energy(run)[0], rtol=0.02)


def test_strong_quadratic_drag_stops_a_bullet_where_it_should():
    drag = {"quadratic_drag": {"body": "it", "coefficient": 10}}
    shot = planes.scene(
        planes.point("it", (0, 0), velocity=(500, 0)), forces=[drag], gravity=(0, 0)
    )
    close(shot.run(0.1).body("it")["position"][-1, 0], np.log(1 + 10 * 500 * 0.1) / 10, rtol=0.01)


def test_a_body_that_turns_many_times_in_a_step_is_followed():
    run = in_space(body("it", shape=box(), spin=(0, 0, 2e4))).run(0.01)
    close(np.abs(run.body("it")["rotation"][-1] @ turn((0, 0, 1), np.degrees(200))), 1, 1e-9)


def test_light_links_whose_joints_can_break_carry_a_heavy_bob():
    down = np.array([np.sin(0.1), -np.cos(0.1), 0])
    light, weak = {"mass": 5e-4, "inertia": [4e-7] * 3 + [0] * 3}, {"breakForce": 1e3}
    run = solids.scene(
        body("upper", 0.05 * down, **light),
        body("lower", 0.15 * down, **light),
        body("bob", 0.2 * down, mass=10, inertia=[0.01] * 3 + [0] * 3),
        hinge("top", "upper", anchorA=-0.05 * down, **weak),
        hinge("middle", "lower", "upper", anchorA=-0.05 * down, **weak),
        hinge("end", "bob", "lower", **weak),
    ).run(1.0)
    close(np.linalg.norm(run.body("bob")["position"], axis=1), 0.2, 1e-4)


def test_a_spinning_coin_only_loses_energy():
    height = 0.012 * np.sin(np.pi / 3) + 0.001 * np.cos(np.pi / 3)
    pose = (0, height, 0), solids.cylinder(0.012, 0.002), turn((0, 0, 1), 60)
    run = solids.scene(floor(), body("coin", *pose, spin=(0, 4 * np.pi, 0), mass=0.007)).run(2)
    energy, conserved = total_energy(run), run.energy()["conserved"]
    # Its rim is followed in parts of 0.025 rad, and the error is of second order in that.
    assert (energy - np.minimum.accumulate(energy)).max() < 0.025**2 * energy[0]
    close(conserved, conserved[0], 0.025**2 * energy[0])


def test_a_light_ring_between_damped_springs_does_not_shake_itself_up():
    strong = {"stiffness": 1e5, "damping": 100, "min": 0.1, "max": 0.1}
    sag = 10 * 9.81 / 1e5
    run = solids.scene(
        body("ring", (1e-4, -0.1 - sag, 0), sphere(0.005), mass=4e-4),
        body("bob", (0, -0.2 - 2 * sag, 0), sphere(0.02), mass=10),
        joint("upper", "spring", "ring", **strong),
        joint("lower", "spring", "bob", "ring", **strong),
    ).run(0.2)
    assert np.abs(run.body("ring")["position"][:, 0]).max() < 1e-4 * (1 + PHASE)


def test_a_strong_push_off_the_centre_swings_a_light_disc_like_a_pendulum():
    pulled = planes.scene(
        planes.disc("it", (0, 0), 0.01, mass=0.01, angle=0.03),
        forces=[planes.push("it", (1e4, 0), point=(0.005, 0))],
        gravity=(0, 0),
    )
    run, pitch = pulled.run(0.005, 1), (1e4 * 0.005 / 5e-7) ** 0.5 * (1 - 0.03**2 / 16)
    close(run.body("it")["angle"], 0.03 * np.cos(pitch * run.t), 0.03 * 50 * 0.16**2 / 12)


def test_a_bob_whirls_on_the_short_strand_of_a_long_rope():
    rope = planes.rope(planes.knot("bob"), {"peg": (0, 0)}, planes.knot("anchor"))
    run = planes.scene(
        planes.point("bob", (0.01, 0), mass=1e-3, velocity=(0, 10)),
        planes.point("anchor", (0, -1), mass=1e6),
        constraints=[rope],
        gravity=(0, 0),
    ).run(0.1)
    close(total_energy(run), 0.05, rtol=PHASE**2)


@pytest.mark.parametrize("ratio", [0.05, 0.21, 0.5])
def test_a_damped_spring_rings_down_as_it_should(ratio):
    pitch = 2 / DT
    spring = joint(
        "spring", "spring", "it", stiffness=pitch**2, damping=2 * ratio * pitch, min=1, max=1
    )
    run = in_space(body("it", (1.01, 0, 0), sphere()), spring).run(0.02)
    phase, root = pitch * run.t, (1 - ratio**2) ** 0.5
    swing = np.exp(-ratio * phase) * (np.cos(root * phase) + ratio / root * np.sin(root * phase))
    close(run.body("it")["position"][:, 0] - 1, 0.01 * swing, 0.02 * 0.01)


def test_a_strong_drive_on_a_joint_that_can_break_is_no_strain():
    rail = joint("rail", "slider", "it", axis=(1, 0, 0), breakForce=1e9)
    motor = drive("motor", "rail", mode="position", target=5, stiffness=1e6, damping=200)
    run = in_space(body("it", shape=sphere(0.01), mass=0.01), rail, motor, dt=1 / 60).run(1)
    close(run.joint("rail")["position"][-1], 5, 1e-6)
