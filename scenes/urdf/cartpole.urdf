<?xml version="1.0"?>
<!-- A 1 kg cart on a 4.8 m track, balancing a uniform pole of 0.1 kg and 1 m. Upright is 0. -->
<robot name="Cart-pole">
  <link name="track"/>

  <joint name="slide" type="prismatic">
    <parent link="track"/>
    <child link="cart"/>
    <axis xyz="1 0 0"/>
    <limit lower="-2.4" upper="2.4" effort="30" velocity="10"/>
  </joint>

  <link name="cart">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.0042" iyy="0.0083" izz="0.0108" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <geometry><box size="0.3 0.2 0.1"/></geometry>
    </collision>
  </link>

  <joint name="pivot" type="continuous">
    <parent link="cart"/>
    <child link="pole"/>
    <origin xyz="0 0 0.05"/>
    <axis xyz="0 1 0"/>
  </joint>

  <link name="pole">
    <inertial>
      <origin xyz="0 0 0.5"/>
      <mass value="0.1"/>
      <inertia ixx="0.00834" iyy="0.00834" izz="0.00002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.5"/>
      <geometry><cylinder radius="0.02" length="1"/></geometry>
    </collision>
  </link>

  <joint name="pole_to_tip" type="fixed">
    <parent link="pole"/>
    <child link="tip"/>
    <origin xyz="0 0 1"/>
  </joint>

  <link name="tip"/>
</robot>
