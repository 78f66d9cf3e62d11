"""Posing a robot needs no new kernel."""

import numpy as np
from robots import inertial, joint, link, robot

import jaxsim


def test_a_robot_has_one_alignment_in_every_pose(tmp_path):
    turn = '<origin xyz="0 0 0.3" rpy="1.5707963267948966 0 0"/><axis xyz="0 0 1"/>'
    links = [link(f"l{i}", inertial()) for i in range(9)]
    joints = [joint(f"j{i}", "continuous", f"l{i}", f"l{i + 1}", turn) for i in range(8)]
    (path := tmp_path / "arm.urdf").write_text(robot(*links, *joints))
    scene, poses = jaxsim.load(path), np.random.default_rng(0).uniform(-3, 3, (30, 8))
    posed = (scene.replace({f"j{i}.position": x for i, x in enumerate(pose)}) for pose in poses)
    assert len({own._loaded.built.model.alignment for own in posed}) == 1
