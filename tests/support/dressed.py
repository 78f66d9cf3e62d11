"""Small robots whose files say how they look, and a way to find their colours in a picture."""

import numpy as np
import trimesh

import jaxsim

RED, GREEN, BLUE, YELLOW = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)

INERTIAL = """<inertial><origin xyz="0.3 0 0"/><mass value="1"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>"""

# A red base, a blue ball of a mesh that swings from it, and a green tool with no mass on that.
ARM = f"""<robot name="arm">
  <material name="blue"><color rgba="0 0 1 1"/></material>
  <link name="base"><visual><origin xyz="0 0 0.2"/><geometry><box size="0.2 0.2 0.2"/></geometry>
    <material name="red"><color rgba="1 0 0 1"/></material></visual></link>
  <link name="bob">{INERTIAL}
    <visual><origin xyz="0.5 0 0"/><geometry><mesh filename="ball.stl" scale="0.1"/></geometry>
      <material name="blue"/></visual>
    <collision><origin xyz="0.5 0 0"/><geometry><box size="0.3 0.3 0.3"/></geometry></collision>
  </link>
  <link name="tool"><visual><geometry><cylinder radius="0.04" length="0.2"/></geometry>
    <material name=""><color rgba="0 1 0 1"/></material></visual></link>
  <joint name="pivot" type="continuous">
    <parent link="base"/><child link="bob"/><axis xyz="0 1 0"/></joint>
  <joint name="flange" type="fixed">
    <parent link="bob"/><child link="tool"/>
    <origin xyz="0.8 0 0" rpy="0 1.5707963267949 0"/></joint>
</robot>"""

# A blue crate of 2 kg that slides along X on a smooth floor.
CRATE = """<mujoco model="crate"><default><geom condim="1"/></default><worldbody>
  <geom type="plane" size="0 0 1"/>
  <body name="crate" pos="0 0 .1"><freejoint/>
    <geom type="box" size=".2 .15 .1" mass="2" rgba="0 0 1 1"/></body></worldbody>
  <keyframe><key name="sliding" qvel="3 0 0 0 0 0"/></keyframe></mujoco>"""

# A blue ball that hangs on a yellow tendon over a red hill.
HILL = """<mujoco model="hill">
  <asset><hfield name="hill" nrow="3" ncol="3" size=".4 .4 .2 .1" elevation="0 0 0 0 1 0 0 0 0"/>
  </asset>
  <worldbody><geom type="hfield" hfield="hill" rgba="1 0 0 1" contype="0" conaffinity="0"/>
    <site name="hook" pos="0 0 1"/>
    <body name="ball" pos="0 0 .5"><freejoint/><geom size=".1" pos="0 0 -.1" rgba="0 0 1 1"/>
      <site name="eye"/></body></worldbody>
  <tendon><spatial stiffness="900" width=".015" rgba="1 1 0 1"><site site="hook"/><site site="eye"/>
    </spatial></tendon></mujoco>"""


def load(folder, text, detail=2, **options):
    """`ball.stl` lies beside it, with 20 times 4 ** `detail` triangles."""
    trimesh.creation.icosphere(detail).export(folder / "ball.stl")
    (path := folder / "robot.xml").write_text(text)
    return jaxsim.load(path, **options)


def spots(image, colour):
    """(P, 2) across and down, the pixels of that pure colour in any light."""
    channels, is_on = np.asarray(image, int)[..., :3], np.array(colour, bool)
    lit, dark = channels[..., is_on], channels[..., ~is_on]
    is_pure = (lit.min(axis=-1) > 90 + dark.max(axis=-1)) & (dark.max(axis=-1) < 18)
    return np.argwhere(is_pure & (np.ptp(lit, axis=-1) < 25))[:, ::-1]


def middle(image, colour):
    found = spots(image, colour)
    assert len(found) > 20
    return found.mean(axis=0)
