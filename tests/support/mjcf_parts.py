"""Pieces of small MJCF models."""

import trimesh

FLOOR = '<geom name="floor" type="plane" size="1 1 1" pos="0 0 -9"/>'
BOX = '<geom type="box" size=".1 .2 .3"/>'
LOPSIDED = '<geom type="box" size=".1 .2 .3" pos=".1 0 .2" euler="10 20 30"/>'


def free(*inside, at=""):
    return f"{FLOOR}<body {at}><freejoint/>{''.join(inside)}</body>"


ARM = f"""{FLOOR}<site name="post" pos="0 .2 1"/>
    <body name="upper" pos="0 0 .5" euler="0 20 0">
      <joint name="shoulder" axis="0 1 0" range="-30 60" ref="10" springref="25"/>
      <geom name="upper" type="capsule" fromto="0 0 0 .4 0 0" size=".04"/>
      <site name="middle" pos=".2 0 .1" euler="30 0 40"/>
      <body name="lower" pos=".4 0 0">
        <joint name="elbow" axis="0 1 1" pos="0 .1 0" range="-90 10" armature=".02"/>
        <joint name="reach" type="slide" axis="1 0 0" range="0 .3" ref=".1" springref=".2"/>
        <geom name="lower" type="box" pos=".2 0 0" size=".1 .03 .02"/>
        <site name="tip" pos=".3 0 0"/>
        <body name="hand" pos=".5 0 0">
          <joint name="wrist" type="ball" range="0 40"/><geom name="hand" size=".05" pos=".05 0 0"/>
        </body>
      </body>
    </body>"""
TENDONS = """<tendon>
    <fixed name="both" range="-1 2" margin=".1" stiffness="3">
      <joint joint="shoulder" coef="2"/><joint joint="reach" coef="-1"/></fixed>
    <spatial name="cord" stiffness="5" damping=".2">
      <site site="post"/><site site="middle"/><pulley divisor="2"/><site site="middle"/>
      <site site="tip"/></spatial>
    <spatial name="band" stiffness="5" springlength=".1 .4"><site site="post"/><site site="tip"/>
      </spatial>
    <spatial name="strap" stiffness="5" springlength=".3"><site site="post"/><site site="tip"/>
      </spatial></tendon>"""


def notched():
    """A closed mesh that is concave, and has no symmetry."""
    mesh = trimesh.creation.icosphere(1)
    mesh.vertices[:3] *= -0.2
    return trimesh.Trimesh(mesh.vertices * [0.1, 0.2, 0.35] + [0.1, 0.2, 0.3], mesh.faces)
