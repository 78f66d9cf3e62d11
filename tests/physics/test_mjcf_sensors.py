"""MJCF's sensors, sites, actuators and tendons as they are read, against MuJoCo."""

import mujoco
import numpy as np
import pytest
from mjcf_models import FILES, load_quietly, load_text, model, path_of

import jaxsim
from bench.mjcf_models import mujoco_twin
from jaxsim._runtime.outputs import known_outputs

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]

OBJECTS = [("body", "trunk"), ("body", "arm"), ("body", "hand"), ("xbody", "hand")]
OBJECTS += [("geom", "rod"), ("geom", "wedge"), ("site", "tip"), ("camera", "eye")]
POSED = ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel")
ON = {
    'joint="elbow"': "jointpos jointvel jointactuatorfrc jointlimitpos jointlimitvel jointlimitfrc",
    'joint="lift"': "jointpos jointvel jointactuatorfrc",
    'joint="rail"': "jointactuatorfrc",
    'joint="wrist"': "ballquat ballangvel jointlimitpos jointlimitvel jointlimitfrc",
    'tendon="cord"': "tendonpos tendonvel tendonlimitpos tendonlimitvel tendonlimitfrc",
    'tendon="sum"': "tendonpos tendonvel tendonactuatorfrc",
    'site="tip"': "accelerometer gyro velocimeter magnetometer force torque",
    'site="trunk"': "accelerometer force torque",
    'site="shoulder"': "force torque",
    'site="base"': "accelerometer force torque",
    'site="tip" cutoff="0.3"': "gyro",
    'site="whole" cutoff="2"': "touch",
    "": "clock e_kinetic e_potential",
}
ON |= {f'site="{site}"': "touch" for site in ("whole", "corner", "above", "under", "pad")}
ON |= {f'site="{site}"': "rangefinder" for site in ("down", "up", "far", "inside", "across")}
ON |= {
    f'actuator="{name}"': "actuatorpos actuatorvel actuatorfrc"
    for name in ("servo", "slow", "pull", "twist", "jet", "winch", "strong")
}
ON |= {f'body="{x}"': "subtreecom subtreelinvel subtreeangmom" for x in ("world", "post", "arm")}
for kind, name in OBJECTS:
    ON[f'objtype="{kind}" objname="{name}"'] = " frame".join(["", *POSED, "linacc", "angacc"])
    seen_from = f'objtype="site" objname="shoulder" reftype="{kind}" refname="{name}"'
    ON[seen_from] = " frame".join(["", *POSED])
SENSORS = "\n".join(f"<{kind} {on}/>" for on, kinds in ON.items() for kind in kinds.split())

# A free slab; an arm on a post; and a puck without friction. The short step keeps a force solve,
# which is the mean over half a step, near MuJoCo's instant.
ROBOT = f"""
<mujoco>
  <option timestep="{{dt}}" magnetic="0.1 -0.4 0.2" density="3" cone="elliptic"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <joint solreflimit="0.02 1" armature="0.01" damping="0.5"/>
    <camera euler="10 20 30"/>
  </default>
  <asset>
    <material name="glass" rgba="1 1 1 0"/>
    <mesh name="wedge" vertex="0 0 0  0.1 0 0  0 0.06 0  0.02 0.01 0.04"/>
  </asset>
  <worldbody>
    <geom type="plane" size="3 2 1" contype="1"/>
    <geom size="0.1" pos="2 0 0.5" rgba="1 1 1 0"/>
    <geom size="0.1" pos="2 0 0.2" material="glass"/>
    <geom type="capsule" size="0.1 0.2" pos="2 1 1"/>
    <site name="down" pos="2 0 0.9" zaxis="0 0 -1"/>
    <site name="up" pos="2 0 0.9" zaxis="0.1 0 1"/>
    <body name="mast" pos="2 0 1">
      <site name="far" zaxis="0 -3 -1"/>
      <site name="inside" pos="0 1.02 -0.22" zaxis="0.1 0 1"/>
      <site name="across" pos="0 0 -0.96" zaxis="-1 0 0"/>
      <site name="nadir" zaxis="0 0.05 -1"/>
      <geom size="0.05"/>
    </body>
    <body name="trunk" pos="0 0 0.05">
      <freejoint/>
      <geom type="box" size="0.2 0.1 0.05" contype="1" conaffinity="1"/>
      <geom type="capsule" size="0.03" fromto="0.05 0 0.05 0.15 0.1 0.3"/>
      <site name="trunk" pos="0.1 0.02 0" euler="20 0 50"/>
      <site name="whole" type="box" size="0.21 0.11 0.06"/>
      <site name="corner" type="capsule" size="0.02 0.05" pos="0.2 0.1 0"/>
      <site name="above" size="0.02" pos="0.2 0.1 0.05"/>
      <site name="under" type="cylinder" size="0.02 0.01" pos="-0.2 0.1 -0.1"/>
    </body>
    <body name="puck" pos="0 1 0.05">
      <freejoint/>
      <geom size="0.05" contype="2" conaffinity="1" condim="1" priority="1"/>
      <site name="pad" type="ellipsoid" size="0.06 0.06 0.07"/>
    </body>
    <body name="cart" pos="1 -1 1">
      <joint name="rail" type="slide" axis="1 0 0" stiffness="30" damping="9"
             actuatorfrcrange="-3 3"/>
      <geom size="0.05"/>
    </body>
    <body name="post" pos="-1 -1 1" euler="0 10 0">
      <geom type="cylinder" size="0.05 0.1"/>
      <site name="base" pos="0.1 0 0.2"/>
      <body name="arm" pos="0 0 0.1" gravcomp="0.3">
        <joint name="lift" type="slide" axis="0 0 1" stiffness="300" damping="40" ref="0.1"/>
        <joint name="elbow" axis="0 1 0" range="-20 20"/>
        <geom name="rod" type="capsule" size="0.03" fromto="0 0 0 0.3 0 0"/>
        <site name="shoulder" pos="0.02 0.01 0" euler="0 40 10"/>
        <body name="hand" pos="0.3 0 0" euler="10 0 5">
          <joint name="wrist" type="ball" range="0 25"/>
          <inertial pos="0.05 0 0.01" mass="0.4" fullinertia="3e-3 4e-3 5e-3 4e-4 -6e-4 2e-4"/>
          <geom name="wedge" type="mesh" mesh="wedge" pos="0 0.1 0" rgba="0 0 0 0"/>
          <site name="tip" pos="0.1 0.02 0" euler="30 20 10"/>
          <camera name="eye" pos="0 0 0.1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <tendon>
    <spatial name="cord" range="0 0.42" solreflimit="0.02 1" stiffness="5" springlength="0.2">
      <site site="base"/><site site="tip"/>
    </spatial>
    <fixed name="sum"><joint joint="elbow" coef="2"/></fixed>
  </tendon>
  <actuator>
    <position name="servo" joint="elbow" kp="3" kv="0.2" gear="2" forcerange="-1 4"/>
    <general name="slow" joint="elbow" dyntype="filter" dynprm="0.05" gainprm="2" gear="-1.5"/>
    <intvelocity name="pull" tendon="sum" kp="2" gear="0.5" actrange="-1 1"/>
    <motor name="twist" joint="wrist" gear="0.1 0.2 0.3" ctrlrange="-0.5 0.5"/>
    <motor name="jet" site="tip" gear="0 0 1 0.1 0 0"/>
    <motor name="winch" tendon="cord" gear="-2"/>
    <motor name="strong" joint="rail" gear="10"/>
  </actuator>
  <sensor>
    <framequat name="hand" objtype="xbody" objname="hand"/>
    <rangefinder name="height" site="nadir"/>
    <accelerometer name="imu" site="tip"/>
    {SENSORS}
  </sensor>
  <keyframe><key name="go" ctrl="-0.8 0.4 0 0.9 0.7 0.5 0.6"/></keyframe>
</mujoco>"""
INSTANT = 1e-6  # s
SOLVED = ("ACC", "FORCE", "TORQUE", "TOUCH", "LIMITFRC", "JOINTACTFRC")
AIRBORNE = [0, 0, 1, -0.5, 0.5, 0.1, 0.7, 0, 1, 1, 1, 0, 0, 0, 0.2]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return load_text(tmp_path_factory.mktemp("mjcf"), ROBOT.format(dt=INSTANT), keyframe="go")


@pytest.fixture
def twin():
    own = mujoco.MjModel.from_xml_string(ROBOT.format(dt=INSTANT))
    mujoco.mj_resetDataKeyframe(own, data := mujoco.MjData(own), 0)
    return own, data


def moving(scene, twin, arm):
    """Both at the same coordinates, rates, commands and activations."""
    own, data = twin
    data.qpos, data.act = [*AIRBORNE, *arm], [0.3, -0.2]
    data.qvel = np.random.default_rng(0).normal(size=own.nv)
    mujoco.mj_normalizeQuat(own, data.qpos)
    mujoco.mj_forward(own, data)
    compiled, state = scene.compile()
    return jaxsim.observe(compiled, jaxsim.place(compiled, state, data.qpos, data.qvel, data.act))


def agree(seen, twin, kinematic, solved, skipped=()):
    (own, data), found = twin, np.asarray(seen.sensordata)
    assert found.shape == data.sensordata.shape
    for index, (start, width) in enumerate(zip(own.sensor_adr, own.sensor_dim, strict=True)):
        kind, span = mujoco.mjtSensor(own.sensor_type[index]).name, slice(start, start + width)
        tolerance = solved if any(word in kind for word in SOLVED) else kinematic
        wanted = pytest.approx(data.sensordata[span], tolerance, tolerance)
        is_skipped = kind.endswith("TOUCH") and own.site(own.sensor_objid[index]).name in skipped
        assert is_skipped or found[span] == wanted, (index, kind)


WITHIN, BEYOND = [0.15, 0.1, 1, 0.05, 0.1, -0.02], [-0.15, 0.4, 1, 0.2, 0.2, -0.1]


@pytest.mark.parametrize(("arm", "tolerance"), [(WITHIN, 1e-4), (BEYOND, 1e-3)])
def test_every_sensor_reads_as_mujocos_in_flight(scene, twin, arm, tolerance):
    """Dampers and limits are implicit: they differ by their rates, to 1000/s, times the step."""
    assert not scene.warnings
    agree(moving(scene, twin, arm), twin, 1e-6, tolerance)


def test_every_sensor_reads_as_mujocos_at_rest_on_the_floor(scene, twin):
    compiled, state = scene.compile(dt=1e-3)
    own, data = twin
    for _ in range(5000):
        state = jaxsim.step(compiled, state)
    seen = jaxsim.observe(compiled, state)
    own.opt.timestep, own.opt.integrator = 1e-3, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    mujoco.mj_step(own, data, 5000)
    mujoco.mj_forward(own, data)
    # MuJoCo's soft floor lets bodies sink by up to 0.4 mm, and shares a load out among four corners
    # in its own way, which for rigid ones is not determined.
    agree(seen, twin, 3e-3, 3e-3, skipped=("corner", "under"))
    touches = np.flatnonzero(own.sensor_type == mujoco.mjtSensor.mjSENS_TOUCH)
    _, whole, corner, above, under, _ = (seen.sensor(f"sensor{x}")["force"] for x in touches)
    assert above == 0 and 0.2 < min(corner, under) / whole < max(corner, under) / whole < 0.35


def test_actuators_tendons_and_efforts_are_mujocos(scene, twin):
    (_, data), seen = twin, moving(scene, twin, WITHIN)
    found = [seen.actuator(name) for name in scene.actuators]
    # MuJoCo clamps the last one only at its joint.
    assert [x["force"] for x in found] == pytest.approx([*data.actuator_force[:-1], 0.3])
    assert [x["length"] for x in found] == pytest.approx(data.actuator_length)
    assert [x["velocity"] for x in found] == pytest.approx(data.actuator_velocity)
    assert [x["activation"] for x in found[:3]] == [0, *data.act]
    assert scene.tendons == ["cord", "sum"]
    cord = {"length": data.ten_length[0], "velocity": data.ten_velocity[0]}
    cord["force"] = -5 * (cord["length"] - 0.2) - 2 * 0.5
    assert seen.tendon("cord") == pytest.approx(cord, rel=1e-5)
    for name in ("rail", "lift", "elbow"):
        assert seen.joint(name)["effort"] == pytest.approx(data.joint(name).qfrc_actuator[0], 1e-5)
    assert seen.joint("wrist")["effort"] == pytest.approx(np.linalg.norm(data.qfrc_actuator[-3:]))
    assert seen.sensor("hand")["rotation"] == pytest.approx(np.roll(data.body("hand").xquat, -1))
    with pytest.raises(jaxsim.SceneError, match=r"Give 2 numbers.*'slow', 'pull'"):
        jaxsim.place(*scene.compile(), act=[1.0])


def test_a_site_is_a_frame_and_yields_its_name_to_a_body(scene, twin):
    (own, data), seen = twin, moving(scene, twin, WITHIN)
    places = {"trunk": data.body("trunk"), "trunk.site": data.site("trunk")}
    places |= {"tip": data.site("tip"), "rod": data.geom("rod"), "eye": data.camera("eye")}
    for name, part in places.items():
        assert seen.frame(name)["position"] == pytest.approx(part.xpos)
    jacobian = np.zeros((6, own.nv))
    mujoco.mj_jacSite(own, data, jacobian[:3], jacobian[3:], own.site("tip").id)
    assert np.asarray(seen.jacobian("tip")) == pytest.approx(jacobian)


BALL = model(
    """<geom type="plane" size="0 0 1"/>
    <body name="ball" pos="0 0 0.1">
      <joint name="rise" type="slide"/><geom size="0.1" mass="2" solref="0.05 1"/>
      <site name="skin" size="0.11" euler="180 20 0"/>
    </body>""",
    '<actuator><motor name="push" joint="rise"/></actuator>',
    """<sensor><touch name="sole" site="skin"/><rangefinder name="height" site="skin"/>
    <distance name="gap" body1="ball" body2="world"/><framepos name="ball" objtype="xbody"
    objname="ball"/><gyro site="skin" delay="0.01" nsample="2"/></sensor>""",
)


def test_sensors_are_outputs_with_gradients_and_those_not_read_keep_their_places(tmp_path):
    scene = load_text(tmp_path, BALL)
    assert [x.split(" is not read")[0] for x in scene.warnings] == [
        "line 9, <distance>: gap",
        "line 10, <gyro>: sensor4",
    ]
    outputs = ["sole.force", "height.distance", "sensordata", "ball.sensor.position.z"]
    outputs += ["skin.site.position", "push.actuator.length"]
    masses = 2 + 1e-5 * np.arange(-1, 2)
    found = jaxsim.sweep(
        scene,
        {"ball.mass": masses},
        until=0.05,
        outputs=outputs,
        gradient=True,
        controls={"push": -5.0},
    )
    data = found["sensordata"].values[1]
    assert np.isnan(data).tolist() == [False, False, True, False, False, False, True, True, True]
    height = found["ball.sensor.position.z"].values[1]
    assert data[[0, 5]].tolist() == [found["sole.force"].values[1], height]
    assert data[1] == pytest.approx(height / np.cos(np.radians(20)))
    assert found["skin.site.position"].values[1, 2] == pytest.approx(height)
    assert found["push.actuator.length"].values[1] == pytest.approx(height - 0.1)
    for name in outputs[:2]:
        slope = (found[name].values[2] - found[name].values[0]) / 2e-5
        assert slope != 0
        assert found[f"{name}.gradient"].values[1] == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        ('<giro site="s"/>', "no such element.*gyro"),
        ('<gyro site="s" cutof="1"/>', "no attribute cutof"),
        ('<gyro site="t"/>', "no site named 't'"),
        ('<jointpos joint="j"/>', "'j' is a ball joint"),
        ('<framepos objname="s"/>', "no objtype"),
        ('<framequat objtype="site" objname="s" cutoff="1"/>', "Remove its cutoff"),
        ('<clock name="c"/><clock name="c"/>', "another sensor"),
    ],
)
def test_a_wrong_sensor_is_refused_at_its_line(tmp_path, sensor, message):
    body = '<body><joint name="j" type="ball"/><geom size="1"/><site name="s"/></body>'
    with pytest.raises(jaxsim.SceneError, match=f"line 3.*{message}"):
        load_text(tmp_path, model(body, f"<sensor>{sensor}</sensor>"))


@pytest.mark.parametrize("name", FILES)
def test_every_sensor_of_a_published_model_is_read(name):
    if "<sensor" not in (path := path_of(name)).read_text():
        return
    scene = load_quietly(path)
    assert not [own for own in scene.warnings if "sensor" in own or "rangefinder" in own]
    output = known_outputs(scene.compile()[0]).get("sensordata")
    assert (len(output.labels) if output else 0) == mujoco_twin(path).nsensordata
