<mujoco model="Quadruped">
  <!-- A dog of 10 kg on twelve servos. Only its feet and its back collide, and only with the floor. -->
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <geom type="capsule" contype="0" conaffinity="0" friction="0.9" rgba="0.85 0.55 0.25 1"/>
    <joint axis="0 1 0" damping="0.1" armature="0.01"/>
    <position kp="40" kv="1" forcerange="-20 20" inheritrange="1"/>
    <default class="spread">
      <joint axis="1 0 0" range="-0.7 0.7"/>
    </default>
    <default class="swing">
      <joint range="-0.8 2.2"/>
    </default>
    <default class="knee">
      <joint range="-2.6 0"/>
    </default>
    <default class="hip">
      <geom type="sphere" size="0.045" mass="0.5"/>
    </default>
    <default class="thigh">
      <geom fromto="0 0 0 0 0 -0.19" size="0.024" mass="0.5"/>
    </default>
    <default class="shin">
      <geom fromto="0 0 0 0 0 -0.19" size="0.014" mass="0.15"/>
    </default>
    <default class="foot">
      <geom type="sphere" pos="0 0 -0.19" size="0.024" mass="0.05" contype="1" rgba="0.2 0.2 0.2 1"/>
    </default>
  </default>
  <worldbody>
    <light pos="0 0 3"/>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" rgba="0.8 0.8 0.8 1"/>
    <body name="trunk" pos="0 0 0.415">
      <freejoint/>
      <geom name="back" fromto="-0.16 0 0.01 0.16 0 0.01" size="0.08" mass="4.6" contype="1"/>
      <geom name="neck" fromto="0.2 0 0.04 0.27 0 0.12" size="0.035" mass="0.15"/>
      <geom name="head" type="sphere" pos="0.285 0 0.14" size="0.055" mass="0.3"/>
      <geom name="muzzle" fromto="0.31 0 0.125 0.365 0 0.12" size="0.028" mass="0.08"/>
      <geom name="left_ear" fromto="0.27 0.035 0.18 0.26 0.045 0.215" size="0.013" mass="0.01"/>
      <geom name="right_ear" fromto="0.27 -0.035 0.18 0.26 -0.045 0.215" size="0.013" mass="0.01"/>
      <geom name="tail" fromto="-0.22 0 0.05 -0.31 0 0.15" size="0.012" mass="0.05"/>
      <body name="front_left_hip" pos="0.19 0.07 -0.01">
        <joint name="front_left_spread" class="spread"/>
        <geom class="hip" pos="0 0.03 0"/>
        <body name="front_left_thigh" pos="0 0.06 0">
          <joint name="front_left_swing" class="swing"/>
          <geom class="thigh"/>
          <body name="front_left_shin" pos="0 0 -0.19">
            <joint name="front_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="front_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.19 -0.07 -0.01">
        <joint name="front_right_spread" class="spread"/>
        <geom class="hip" pos="0 -0.03 0"/>
        <body name="front_right_thigh" pos="0 -0.06 0">
          <joint name="front_right_swing" class="swing"/>
          <geom class="thigh"/>
          <body name="front_right_shin" pos="0 0 -0.19">
            <joint name="front_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="front_right_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="hind_left_hip" pos="-0.19 0.07 -0.01">
        <joint name="hind_left_spread" class="spread"/>
        <geom class="hip" pos="0 0.03 0"/>
        <body name="hind_left_thigh" pos="0 0.06 0">
          <joint name="hind_left_swing" class="swing"/>
          <geom class="thigh"/>
          <body name="hind_left_shin" pos="0 0 -0.19">
            <joint name="hind_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="hind_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="hind_right_hip" pos="-0.19 -0.07 -0.01">
        <joint name="hind_right_spread" class="spread"/>
        <geom class="hip" pos="0 -0.03 0"/>
        <body name="hind_right_thigh" pos="0 -0.06 0">
          <joint name="hind_right_swing" class="swing"/>
          <geom class="thigh"/>
          <body name="hind_right_shin" pos="0 0 -0.19">
            <joint name="hind_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="hind_right_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="front_left_spread" joint="front_left_spread" class="spread"/>
    <position name="front_left_swing" joint="front_left_swing" class="swing"/>
    <position name="front_left_knee" joint="front_left_knee" class="knee"/>
    <position name="front_right_spread" joint="front_right_spread" class="spread"/>
    <position name="front_right_swing" joint="front_right_swing" class="swing"/>
    <position name="front_right_knee" joint="front_right_knee" class="knee"/>
    <position name="hind_left_spread" joint="hind_left_spread" class="spread"/>
    <position name="hind_left_swing" joint="hind_left_swing" class="swing"/>
    <position name="hind_left_knee" joint="hind_left_knee" class="knee"/>
    <position name="hind_right_spread" joint="hind_right_spread" class="spread"/>
    <position name="hind_right_swing" joint="hind_right_swing" class="swing"/>
    <position name="hind_right_knee" joint="hind_right_knee" class="knee"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0 0.312 1 0 0 0  0 0.75 -1.5  0 0.75 -1.5  0 0.75 -1.5  0 0.75 -1.5"
      ctrl="0 0.75 -1.5  0 0.75 -1.5  0 0.75 -1.5  0 0.75 -1.5"/>
  </keyframe>
</mujoco>
