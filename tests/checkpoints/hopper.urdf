<?xml version="1.0"?>
<robot name="hopper">
  <link name="base">
    <inertial>
      <origin xyz="0.01 0 0.02"/>
      <mass value="4"/>
      <inertia ixx="0.04" iyy="0.06" izz="0.08" ixy="0.002" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><sphere radius="0.1"/></geometry></collision>
  </link>
  <link name="battery">
    <inertial>
      <origin xyz="0 0.02 0"/>
      <mass value="1"/>
      <inertia ixx="0.002" iyy="0.003" izz="0.004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="wheel">
    <inertial>
      <mass value="0.5"/>
      <inertia ixx="0.001" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="cross"/>
  <link name="thigh">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.8"/>
      <inertia ixx="0.004" iyy="0.004" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="shin">
    <inertial>
      <origin xyz="0 0 -0.05"/>
      <mass value="0.4"/>
      <inertia ixx="0.002" iyy="0.002" izz="0.0005" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="foot">
    <collision><geometry><sphere radius="0.03"/></geometry></collision>
  </link>

  <joint name="mount" type="fixed">
    <parent link="base"/><child link="battery"/>
    <origin xyz="-0.1 0 0.05" rpy="0 0 0.5"/>
  </joint>
  <joint name="axle" type="continuous">
    <parent link="base"/><child link="wheel"/>
    <origin xyz="0.1 0 0.05"/><axis xyz="0 1 0"/>
  </joint>
  <joint name="roll" type="revolute">
    <parent link="base"/><child link="cross"/>
    <origin xyz="0 0 -0.1"/><axis xyz="1 0 0"/>
    <limit lower="-1.2" upper="1.2" effort="20" velocity="10"/>
  </joint>
  <joint name="pitch" type="revolute">
    <parent link="cross"/><child link="thigh"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.2" upper="1.2" effort="20" velocity="10"/>
  </joint>
  <joint name="knee" type="prismatic">
    <parent link="thigh"/><child link="shin"/>
    <origin xyz="0 0 -0.2"/><axis xyz="0 0 -1"/>
    <limit lower="-0.1" upper="0.3" effort="100" velocity="2"/>
  </joint>
  <joint name="ankle" type="fixed">
    <parent link="shin"/><child link="foot"/>
    <origin xyz="0 0 -0.15"/>
  </joint>
</robot>
