"""The geometry that every picture is painted from."""

import itertools
import json
from pathlib import Path

import numpy as np
import planes
import pytest
import sights
from scipy.spatial import ConvexHull

import jaxsim
from jaxsim._view import lens, page
from jaxsim._view.compose import compose, moving_rows
from jaxsim._view.drawing import ROPE, Layer
from jaxsim._view.film import film_of, still_of, times_of

SCENES = Path(__file__).parents[2] / "scenes"
FILES = sorted(
    path for kind in ("planar", "world", "rig", "urdf") for path in SCENES.glob(f"{kind}/*")
)


def drawn(scene):
    return compose([still_of(scene._loaded)], is_still=True)


def rope_of(drawing):
    (rope,) = (part for part in drawing.outlines if part.stroke == ROPE)
    return rope.points


def length(points):
    return np.linalg.norm(np.diff(points, axis=-2), axis=-1).sum(axis=-1)


def atwood(**changes):
    return jaxsim.from_dict(jaxsim.scenario("atwood").to_dict() | changes)


@pytest.mark.parametrize("source", [*(each["id"] for each in jaxsim.catalogue()), *FILES], ids=str)
def test_every_shipped_scene_starts_in_view_with_its_bodies_named(source):
    scene = jaxsim.scenario(source) if isinstance(source, str) else jaxsim.load(source)
    drawing = drawn(scene)
    bodies = scene._loaded.description.bodies
    moving = [row for row, body in enumerate(bodies) if body.kind != "static"]
    low, high = lens.window(drawing.camera, drawing.bounds)
    seen = lens.project(drawing.camera, drawing.position[0, moving])
    assert ((low < seen) & (seen < high)).all()
    assert set(moving) <= {part.body for part in (*drawing.outlines, *drawing.solids)}
    named = {label.texts[0] for label in drawing.labels if np.isfinite(label.points).all()}
    assert {bodies[row].id for row in moving} <= named or len(moving) > 12


@pytest.mark.parametrize(("source", "until"), [("recoil", 2), (SCENES / "world/dice.json", 4)])
def test_what_no_friction_stops_stays_in_view(source, until):
    scene = jaxsim.scenario(source) if isinstance(source, str) else jaxsim.load(source)
    run = scene.run(until, 100)
    drawing = compose([film_of(run._record, run.t)])
    low, high = lens.window(drawing.camera, drawing.bounds)
    seen = lens.project(drawing.camera, drawing.position[:, moving_rows(scene._loaded)])
    assert ((low < seen) & (seen < high)).all()


def test_a_rope_goes_over_its_pulley_and_keeps_its_length():
    run = jaxsim.scenario("atwood").run(1.2)
    rope = rope_of(compose([film_of(run._record, times_of(run._record))]))
    assert rope[:, 0] == pytest.approx(run.body("m1")["position"])
    assert rope[:, -1] == pytest.approx(run.body("m2")["position"])
    assert rope[..., 1].max(axis=1) == pytest.approx(0.4)
    # Half a circle as 24 chords is short by the share (π/24)²/24.
    assert length(rope) == pytest.approx(10 + 0.4 * np.pi, abs=0.4 * np.pi * 7.2e-4)


def test_a_rope_goes_round_the_other_way_when_the_file_says_so():
    constraints = jaxsim.scenario("atwood").to_dict()["constraints"]
    constraints[0]["rope"]["nodes"][1]["pulley"]["wrap"] = "counter_clockwise"
    (rope,) = rope_of(drawn(atwood(constraints=constraints)))
    # The strands cross: each leans by twice the angle that the radius makes from 5 m below.
    lean = 2 * np.arctan(0.4 / 5)
    assert rope[1] == pytest.approx(0.4 * np.array([np.cos(lean), -np.sin(lean)]))
    assert length(rope) == pytest.approx(10 + 0.4 * (np.pi + 2 * lean), abs=2e-3)


def test_a_slack_rope_is_drawn_about_as_long_as_it_is():
    constraints = jaxsim.scenario("atwood").to_dict()["constraints"]
    constraints[0]["rope"]["length"] = (taut := 10 + 0.4 * np.pi) + 0.3
    (rope,) = rope_of(drawn(atwood(constraints=constraints)))
    assert length(rope) - taut == pytest.approx(0.3, rel=0.05)  # It is a shallow wave's formula.


def test_a_spring_that_only_pushes_keeps_its_own_length():
    scene = jaxsim.scenario("spring-compression")
    (coil,) = (part for part in drawn(scene).outlines if part.layer == Layer.CORDS)
    rest = scene.parameters()["forces.0.spring.rest_length"]
    assert np.linalg.norm(coil.points[0, -1] - coil.points[0, 0]) == pytest.approx(rest)


def test_a_concave_polygon_is_one_outline_where_the_file_puts_it():
    corners = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]
    bodies = [planes.outline("step", *corners), planes.point("ball", (3, 3))]
    drawing = drawn(atwood(bodies=bodies, constraints=[], finish=[], focus=None))
    (step,) = (part for part in drawing.outlines if part.layer == Layer.SCENERY)
    assert drawing.posed(step.body, step.points[0], 0) == pytest.approx(np.array(corners))


def test_the_file_chooses_the_view_the_trails_and_the_pace():
    view = {"center": [1, 2], "half_height": 3, "half_width": 4}
    drawing = drawn(atwood(view=view, trails=["m1"], trail_length=0.5, playback=0.25))
    assert drawing.bounds.tolist() == [[-3, -1], [5, 5]] and drawing.playback == 0.25
    assert [(trail.body, trail.seconds) for trail in drawing.trails] == [(2, 0.5)]
    unusable = drawn(atwood(view=view | {"half_height": 0}))
    assert np.array_equal(unusable.bounds, drawn(atwood(view=None)).bounds)


def test_a_world_scene_has_true_solids_and_its_own_camera():
    solids = drawn(jaxsim.world.create_platonic_scene()).solids
    hulls = [ConvexHull(solid.vertices) for solid in solids[:5]]
    faces = [len(np.unique(hull.equations.round(6) + 0.0, axis=0)) for hull in hulls]
    assert faces == [4, 6, 8, 12, 20]
    for solid, hull in zip(solids, hulls, strict=False):  # Its triangles face outwards.
        a, b, c = solid.vertices[solid.triangles].swapaxes(0, 1)
        assert (a * np.cross(b, c)).sum() / 6 == pytest.approx(hull.volume)

    falling = sights.world(eye=[1, 2, 9], fov=20)
    falling["nodes"][0] |= {"type": "octahedron"}  # It collides as a box.
    drawing = drawn(jaxsim.from_dict(falling))
    assert [len(solid.vertices) for solid in drawing.solids if solid.body] == [6]
    assert drawing.camera.eye.tolist() == [1, 2, 9] and drawing.camera.fov == 20
    blind = drawn(jaxsim.from_dict(sights.world(eye=[0, 0, 0])))
    assert np.isfinite(lens.project(blind.camera, blind.position)).all()


def test_a_robot_stands_on_z_with_its_shapes_about_their_centre_of_mass(tmp_path):
    drawing = drawn(jaxsim.load(sights.write("urdf", tmp_path)))
    assert drawing.camera.up.tolist() == [0, 0, 1]
    box = next(solid for solid in drawing.solids if len(solid.vertices) == 8)
    corners = sorted(drawing.posed(box.body, box.vertices, 0).round(9).tolist())
    assert corners == sorted(map(list, itertools.product((0.4, 0.6), (-0.1, 0.1), (-0.1, 0.1))))


@pytest.mark.parametrize(
    "document", [sights.world() | {"nodes": [], "sim": {}}, {"rig": "0.36.0", "entities": []}]
)
def test_an_empty_scene_has_a_picture(document):
    drawing = drawn(jaxsim.from_dict(document))
    assert np.ptp(drawing.bounds, axis=0).min() > 0 and "NaN" not in page.to_json(drawing)


def test_a_mesh_that_a_page_holds_is_sent_again_if_it_has_changed_by_more_than_rounding():
    def packed(vertices, *held):
        return json.loads(page.to_json({"vertices": vertices}, held=held))["vertices"]

    digest = packed(corners := np.eye(4, 3))["digest"]
    for rounded in (corners, corners + 3e-16, corners - 3e-16):
        assert "bytes" not in packed(rounded, digest)
    for changed in (2 * corners, corners + 1e-6, corners[::-1], corners[:3]):
        assert "bytes" in packed(changed, digest)
