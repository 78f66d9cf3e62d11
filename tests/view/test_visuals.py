"""Robots are drawn as their files say, and those files are read for it only then."""

import io
import itertools
import pickle

import numpy as np
import pytest
import trimesh
from dressed import ARM, BLUE, CRATE, GREEN, HILL, INERTIAL, RED, YELLOW, load, middle
from PIL import Image, ImageSequence

import jaxsim
from bench.robot_data import urdf_files
from jaxsim._formats.appearance import Triangles
from jaxsim._view import thinning
from jaxsim._view.compose import compose
from jaxsim._view.drawing import Layer, colour
from jaxsim._view.film import still_of
from jaxsim._view.raster import Facets, pixels


def drawn(scene):
    return compose([still_of(scene._loaded)], is_still=True)


def boxes(drawing):
    """By colour, the least and the greatest corner of what has it."""
    found = {}
    for solid in drawing.solids:
        found.setdefault(solid.colour, []).extend(drawing.posed(solid.body, solid.vertices, 0))
    return {own: np.array([np.min(x, axis=0), np.max(x, axis=0)]) for own, x in found.items()}


def image_of(figure):
    return Image.open(io.BytesIO(figure._repr_png_()))


def test_a_urdf_robot_is_drawn_as_its_visuals_with_its_base(tmp_path):
    scene = load(tmp_path, ARM)
    assert boxes(drawn(scene)) == {
        "#ff0000": pytest.approx(np.array([[-0.1, -0.1, 0.1], [0.1, 0.1, 0.3]])),
        "#0000ff": pytest.approx(np.array([[0.4, -0.1, -0.1], [0.6, 0.1, 0.1]])),
        "#00ff00": pytest.approx(np.array([[0.7, -0.04, -0.04], [0.9, 0.04, 0.04]])),
    }
    turned = boxes(drawn(scene.replace({"pivot.position": np.pi / 2})))
    assert turned["#00ff00"].mean(axis=0) == pytest.approx([0, 0, -0.8])
    base, bob, tool = (middle(image_of(scene.plot()), own) for own in (RED, BLUE, GREEN))
    assert base[0] < bob[0] < tool[0] and base[1] < bob[1]


def test_visuals_are_read_only_to_be_drawn_and_change_no_document(tmp_path):
    scene = load(tmp_path, ARM)
    bare = ARM.replace("<visual>", "<!--").replace("</visual>", "-->")
    assert scene.to_dict() == load(tmp_path, bare).to_dict() and not scene.warnings
    trimesh.creation.box([2, 4, 6]).export(tmp_path / "ball.stl")
    for own in (scene, pickle.loads(pickle.dumps(scene))):
        assert np.ptp(boxes(drawn(own))["#0000ff"], axis=0) == pytest.approx([0.2, 0.4, 0.6])


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("ball.stl", "lost.stl", "'lost.stl' was not found"),
        ("ball.stl", "robot.xml", "is in no format that is read"),
        ("ball.stl", "empty.stl", "'empty.stl' cannot be read"),
        ('scale="0.1"', 'scale="0,1"', "scale is '0,1'"),
        ('<mesh filename="ball.stl" scale="0.1"/>', "<cone/>", "no known shape"),
        ('scale="0.1"', 'scale="1e200"', "too large"),
    ],
)
def test_a_visual_that_fails_is_named_once_and_its_link_is_drawn_as_it_collides(
    tmp_path, old, new, why
):
    (tmp_path / "empty.stl").touch()
    scene = load(tmp_path, ARM.replace(old, new))
    assert not scene.warnings
    with pytest.warns(jaxsim.SceneWarning, match=f"not drawn: bob: line 7.*{why}") as said:
        found = boxes(drawn(scene))
        drawn(scene)
    assert said[0].filename == __file__
    assert len(said) == 1 and found.keys() == {"#ff0000", "#00ff00", colour(0)}
    assert np.ptp(found[colour(0)], axis=0) == pytest.approx([0.3] * 3)


@pytest.mark.parametrize("rgba", ["0,0,1,1", "0 0 255 255", "nan 0 1 1"])
@pytest.mark.parametrize("text", [ARM, CRATE], ids=["urdf", "mjcf"])
def test_a_colour_that_cannot_be_read_is_named(tmp_path, text, rgba):
    scene = load(tmp_path, text.replace('"0 0 1 1"', f'"{rgba}"'))
    with pytest.warns(jaxsim.SceneWarning, match=f"rgba is '{rgba}'. Write four numbers"):
        assert colour(0) in boxes(drawn(scene))


def test_a_visual_of_no_size_is_no_shape(tmp_path):
    text = ARM.replace('scale="0.1"', 'scale="0"').replace("0.2 0.2 0.2", "0 0 0")
    assert list(boxes(drawn(load(tmp_path, text)))) == ["#00ff00"]


def two_cubes(path):
    """A yellow one and a cyan one."""
    parts = [trimesh.creation.box().apply_translation([x, 0, 0]) for x in (0, 2)]
    for part, name, rgb in zip(parts, "ab", ([255, 255, 0, 255], [0, 255, 255, 255]), strict=True):
        paint = trimesh.visual.material.PBRMaterial(name, baseColorFactor=rgb)
        part.visual = trimesh.visual.TextureVisuals(material=paint)
    if path.suffix == ".dae":
        path.write_bytes(trimesh.exchange.dae.export_collada(parts))
    elif path.suffix == ".glb":
        trimesh.Scene(parts).export(path)
    else:
        paints = "newmtl a\nKd 1 1 0\nnewmtl b\nKd 0 1 1\n"
        path.with_name("paints.mtl").write_text(paints, "utf-8-sig", newline="\r\n")
        points = "".join(f"v {x} {y} {z}\n" for part in parts for x, y, z in part.vertices)
        faces = ["".join(f"f {a} {b} {c}\n" for a, b, c in parts[0].faces + n) for n in (1, 9)]
        path.write_text(f"mtllib paints.mtl\n{points}usemtl a\n{faces[0]}usemtl b\n{faces[1]}")


@pytest.mark.parametrize("name", ["cubes.dae", "cubes.obj", "cubes.glb"])
def test_a_mesh_keeps_its_own_colours(tmp_path, name):
    two_cubes(tmp_path / name)
    found = boxes(drawn(load(tmp_path, ARM.replace("ball.stl", name))))
    assert found["#ffff00"].mean(axis=0) == pytest.approx([0.5, 0, 0])
    assert found["#00ffff"].mean(axis=0) == pytest.approx([0.7, 0, 0])
    assert "#0000ff" not in found


def test_a_broken_texture_loses_no_part_of_a_mesh(tmp_path):
    two_cubes(path := tmp_path / "cubes.dae")
    sampler = '<newparam sid="s"><sampler2D><source>lost</source></sampler2D></newparam>'
    text = path.read_text().replace("<profile_COMMON>", f"<profile_COMMON>{sampler}", 1)
    path.write_text(text)
    assert "lost" in text
    assert {"#ffff00", "#00ffff"} < boxes(
        drawn(load(tmp_path, ARM.replace("ball.stl", path.name)))
    ).keys()


@pytest.mark.parametrize("lost", [None, "newmtl"])
def test_a_mesh_whose_materials_are_lost_takes_the_robots_colour(tmp_path, lost):
    two_cubes(tmp_path / "cubes.obj")
    (tmp_path / "paints.mtl").write_text(lost) if lost else (tmp_path / "paints.mtl").unlink()
    found = boxes(drawn(load(tmp_path, ARM.replace("ball.stl", "cubes.obj"))))
    assert np.ptp(found["#0000ff"], axis=0) == pytest.approx([0.3, 0.1, 0.1])


def test_mjcf_geoms_take_their_colours_as_in_mujoco(tmp_path):
    geoms = [
        'material="red"',
        'material="red" rgba="0 1 0 .5"',
        'material="classy"',
        'material="textured"',
        "",
        'material="clear"',
        'group="3" rgba="0 1 1 1"',
        'type="mesh" mesh="ball" rgba="1 0 1 1"',
    ]
    text = f"""<mujoco><default><default class="blue"><material rgba="0 0 1 1"/></default></default>
      <asset><material name="red" rgba="1 0 0 1"/><material name="classy" class="blue"/>
        <texture name="skin" builtin="flat" rgb1="1 1 0"/><material name="textured" texture="skin"/>
        <material name="clear" rgba="1 1 1 0"/><mesh file="ball.stl" scale=".1 .2 .3"/></asset>
      <worldbody><body name="beads"><freejoint/>
        {"".join(f'<geom size=".1" pos="{x} 0 0" {own}/>' for x, own in enumerate(geoms))}
      </body></worldbody></mujoco>"""
    drawing = drawn(load(tmp_path, text))
    places = {own: round(box.mean(axis=0)[0]) for own, box in boxes(drawing).items()}
    expected = {"#ff0000": 0, "#00ff00": 1, "#0000ff": 2, "#ffff00": 3, colour(0): 4, "#ff00ff": 7}
    assert places.items() >= expected.items() and set(places.values()) == set(expected.values())
    assert [solid.opacity for solid in drawing.solids[:2]] == [1, 0.5]
    assert np.ptp(boxes(drawing)["#ff00ff"], axis=0) == pytest.approx([0.2, 0.4, 0.6])
    assert len(drawing.solids[-1].triangles) == 320  # Its hull has fewer.


def test_a_height_field_and_a_tendon_are_drawn(tmp_path):
    scene = load(tmp_path, HILL)
    drawing = drawn(scene)
    (cord,) = (part for part in drawing.outlines if part.layer == Layer.CORDS)
    assert cord.points[0] == pytest.approx(np.array([[0, 0, 1], [0, 0, 0.5]]))
    assert boxes(drawing)["#ff0000"][1] == pytest.approx([0.4, 0.4, 0.2])
    image = image_of(scene.plot())
    assert middle(image, YELLOW)[1] < middle(image, BLUE)[1] < middle(image, RED)[1]


def test_a_dense_mesh_is_thinned_and_keeps_its_shape_and_its_edges():
    ball, brick = trimesh.creation.icosphere(5), trimesh.creation.box()
    soup = Triangles(ball.triangles.reshape(-1, 3) / 1e3, np.arange(3 * 20480).reshape(-1, 3))
    cube = Triangles(brick.vertices / 1e3, brick.faces)
    shares = thinning.shares([soup, soup, cube], 4000)
    assert shares[cube] == 12 and 3600 < 2 * shares[soup] + 12 <= 4000
    vertices, triangles = thinning.thinned(soup, shares[soup])
    assert len(triangles) <= shares[soup] and len(vertices) == len(triangles) // 2 + 2
    assert np.linalg.norm(vertices, axis=1) == pytest.approx(1e-3, rel=0.01)
    assert len(thinning.thinned(cube, 12)[0]) == 24  # Each face has corners of its own.


def test_the_nearer_triangle_is_seen_at_each_pixel():
    def sheet(rgba, left, right):
        """All of the picture, at these depths along its two sides."""
        corners = [
            np.array([x, y, 1]) * w for x, w in ((-0.5, left), (9.5, right)) for y in (-1, 4)
        ]
        return Facets(
            np.array(corners)[[[0, 1, 2], [1, 3, 2]]], np.array([rgba] * 2), np.ones((2, 3))
        )

    crossed = sheet((*RED, 1), 1, 2), sheet((*BLUE, 1), 2, 1)
    opaque = Facets(*map(np.concatenate, zip(*crossed, strict=True)))
    image = pixels([opaque], np.eye(3), 10, 3)
    assert (image == [[255, 0, 0, 255]] * 5 + [[0, 0, 255, 255]] * 5).all()
    for depth, seen in ((0.5, [128, 128, 0, 255]), (3, [255, 0, 0, 255])):
        veiled = pixels([opaque, sheet((*GREEN, 0.5), depth, depth)], np.eye(3), 10, 3)
        assert veiled[0, 0].tolist() == seen
    # A floor that goes on behind the eye fills what is below the horizon, at y = 1.5.
    corners = np.array([[[-1e3, -2.5, -1], [1e3, -2.5, -1], [450, 149, 100]]])
    floor = pixels([Facets(corners, np.ones((1, 4)), np.ones((1, 3)))], np.eye(3), 10, 3)
    assert (floor[..., 3].T == [255, 255, 0]).all()


@pytest.mark.parametrize("ending", ["svg", "pdf"])
def test_a_vector_file_holds_the_solids(tmp_path, ending):
    load(tmp_path, ARM).plot().savefig(path := tmp_path / f"arm.{ending}")
    assert {"svg": b"<image ", "pdf": b"/Subtype /Image"}[ending] in path.read_bytes()


@pytest.mark.long
def test_a_gif_has_the_files_colours_and_can_follow_a_body(tmp_path):
    run = load(tmp_path, CRATE, keyframe="sliding").run(0.6, 20)
    travels = []
    for follow in (None, "crate"):
        run.save(path := tmp_path / "run.gif", follow=follow)
        frames = ImageSequence.Iterator(Image.open(path))
        travels.append(np.ptp([middle(each.convert("RGB"), BLUE)[0] for each in frames]))
    assert travels[0] > 200 and travels[1] < 1
    with pytest.raises(jaxsim.SceneError, match="Did you mean 'crate'"):
        run.save(path, follow="create")


@pytest.mark.long
def test_contacts_are_where_shapes_touch_and_their_forces_bear_the_weight(tmp_path):
    run = load(tmp_path, CRATE.replace('pos="0 0 .1"', 'pos="0 0 .2"'), keyframe="sliding").run(
        1, 25
    )
    aids = run._alone()._show("player", None).drawings[0].aids
    counts = np.diff(aids.points.starts)
    assert (counts == np.where(run.t < np.sqrt(0.2 / 9.81), 0, 4)).all()
    corners = sorted(aids.points.rows[-4:].round(3).tolist())
    assert corners == [[3 + x, y, 0] for x, y in itertools.product((-0.2, 0.2), (-0.15, 0.15))]
    assert aids.scale.startswith("An arrow of 0.4 m is 20 N")
    assert aids.forces.rows[-1] == pytest.approx([3, 0, 0, 0, 0, 0.4 * 2 * 9.81 / 20], abs=1e-3)


@pytest.mark.long
def test_the_contacts_of_a_robot_allow_for_its_welded_links_and_frames(tmp_path):
    box = '<box size="0.3 0.3 0.3"/>'
    foot = '<collision><geometry><sphere radius="0.05"/></geometry></collision>'
    table = f"""<link name="table">
        <collision><origin xyz="0.8 0 -0.21"/><geometry>{box}</geometry></collision></link>
      <joint name="leg" type="fixed"><parent link="base"/><child link="table"/></joint>
      <link name="rotor">{INERTIAL}</link><joint name="held" type="revolute"><parent link="base"/>
        <child link="rotor"/><axis xyz="0 1 0"/><limit lower="0" upper="0"/></joint></robot>"""
    text = ARM.replace(box, '<sphere radius="0.01"/>').replace("</robot>", table)
    text = text.replace('"tool"><visual>', f'"tool">{foot}<visual>')
    text = text.replace('"base"/><child link="bob"', '"rotor"/><child link="bob"')
    with pytest.warns(jaxsim.SceneWarning, match="it cannot move"):
        run = load(tmp_path, text, self_collision=True).run(0.5)
    (drawing,) = run._alone()._show("player", None).drawings
    points, forces = drawing.aids.points, drawing.aids.forces
    assert points.rows[-1] == pytest.approx([0.8, 0, -0.06], abs=1e-4)
    length, newtons = (float(word) for word in drawing.aids.scale.split()[3:7:3])
    torque = np.cross(*forces.rows[-1].reshape(2, 3)) / length * newtons
    assert torque[1] == pytest.approx(-9.81 * 0.3, rel=1e-3)  # It balances the weight's.


@pytest.mark.parametrize("kind", ["hinge", "slide", "continuous"])
def test_the_arrow_of_a_joint_points_along_its_axis(tmp_path, kind):
    mjcf = f"""<mujoco><worldbody><body euler="0 0 90"><geom size=".1"/>
        <joint type="{kind}" axis="-1 0 0"/></body></worldbody></mujoco>"""
    urdf = ARM.replace('<axis xyz="0 1 0"/>', '<axis xyz="0 -1 0"/>')
    film = still_of(load(tmp_path, urdf if kind == "continuous" else mjcf)._loaded)
    drawing = compose([film._replace(contact_force=np.zeros_like(film.position))])
    (axis,) = drawing.aids.axes
    arrow = drawing.posed(axis.body, axis.vertices, 0)
    tip = arrow[np.linalg.norm(arrow, axis=1).argmax()]
    assert tip / np.linalg.norm(tip) == pytest.approx([0, -1, 0], abs=1e-9)


def test_a_grid_has_a_tile_for_each_run_at_one_scale(tmp_path):
    throw = jaxsim.scenario("projectile")
    runs = [throw.replace({"angle": angle}).run(1) for angle in (20, 45, 70)]
    drawings, title, names = jaxsim.grid(runs)._show("figure", None)
    assert title.endswith(", by angle") and names == ["20", "45", "70"]
    for drawing, run in zip(drawings, runs, strict=True):
        assert np.array_equal(drawing.bounds, drawings[0].bounds)
        assert drawing.position[-1, drawing.trails[0].body] == pytest.approx(
            run.body("ball")["position"][-1]
        )
    jaxsim.grid(runs).save(path := tmp_path / "grid.gif")
    (last := Image.open(path)).seek(last.n_frames - 1)
    red, _, blue = np.asarray(last.convert("RGB"), int).T
    across, down = np.nonzero(blue - red > 100)
    quarters = set(zip(2 * across // last.width, 2 * down // last.height, strict=True))
    assert quarters == {(0, 0), (1, 0), (0, 1)}
    unmade = iter(runs[:1] * 100)
    for call, message in (
        (lambda: jaxsim.grid(runs[:1] * 65), "limit is 64"),
        (lambda: jaxsim.grid(unmade), "limit is 64"),
        (lambda: jaxsim.grid(runs[0]), "grid takes a list or a dict of runs"),
        (lambda: jaxsim.grid(runs).save(path, follow="ball"), "this scene is planar"),
    ):
        with pytest.raises(jaxsim.SceneError, match=message):
            call()
    assert len(list(unmade)) == 100 - 65


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:.*(not simulated|reduced to)", "error:.*not drawn")
@pytest.mark.parametrize("name", ["panda_description/panda", "go1_description/go1"])
def test_a_page_of_a_real_robot_is_under_15_mb(tmp_path, name):
    try:
        scene = jaxsim.load(urdf_files()[name])
    except SystemExit:
        pytest.skip("example-robot-data is not installed")
    assert sum("reduced to" in warning for warning in scene.warnings) <= 1
    run = scene.run(1300 * scene.dt)
    run.save(path := tmp_path / "run.html")
    meshes = [solid for solid in drawn(scene).solids if solid.is_two_sided]
    assert 100_000 < sum(len(solid.triangles) for solid in meshes) < 150_000
    assert path.stat().st_size < 15e6
