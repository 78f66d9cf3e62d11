<mujoco model="Pogo leg">
  <!-- A trunk that hops in a plane, on a driven hip and a sprung shin. -->
  <option timestep="0.002"/>
  <default>
    <geom type="capsule" size="0.03" friction="0.9"/>
    <default class="leg">
      <joint axis="0 1 0" damping="0.5" armature="0.01"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="5 5 0.1"/>
    <body name="trunk" pos="0 0 0.7">
      <joint name="forward" type="slide" axis="1 0 0"/>
      <joint name="height" type="slide" axis="0 0 1" ref="0.7"/>
      <geom name="hull" type="box" size="0.2 0.1 0.06" mass="5"/>
      <body name="thigh" childclass="leg">
        <joint name="hip" range="-45 45"/>
        <geom name="thigh" fromto="0 0 0 0 0 -0.3"/>
        <body name="shin" pos="0 0 -0.3">
          <joint name="spring" type="slide" axis="0 0 1" range="0 0.2" stiffness="2000" damping="10"/>
          <geom name="shin" fromto="0 0 0 0 0 -0.25" size="0.02"/>
          <geom name="foot" type="sphere" pos="0 0 -0.27" size="0.04"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="hip" joint="hip" kp="80" kv="4" ctrlrange="-0.7 0.7" forcerange="-30 30"/>
  </actuator>
  <keyframe>
    <key name="leap" qpos="0 0.9 -0.2 0" qvel="1 0 0 0" ctrl="-0.2"/>
  </keyframe>
</mujoco>
