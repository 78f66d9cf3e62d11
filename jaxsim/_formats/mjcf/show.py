"""The elements that change no motion. Their attributes are checked by name, and kept."""

from __future__ import annotations

_TURNS = "pos quat axisangle euler xyaxes zaxis"

SHOWN = {
    "lengthrange": "mode useexisting uselimit accel maxforce timeconst timestep inttotal interval "
    "tolrange",
    "size": "memory njmax nconmax nstack nkey nuserdata nuser_body nuser_jnt nuser_geom nuser_site "
    "nuser_cam nuser_tendon nuser_actuator nuser_sensor",
    "statistic": "center extent meansize meanmass meaninertia",
    "global": "azimuth elevation fovy orthographic cameraid ipd linewidth glow offwidth offheight "
    "realtime ellipsoidinertia bvactive",
    "quality": "shadowsize offsamples numslices numstacks numquads",
    "headlight": "active ambient diffuse specular",
    "map": "stiffness stiffnessrot force torque alpha fogstart fogend znear zfar haze shadowclip "
    "shadowscale actuatortendon",
    "scale": "forcewidth contactwidth contactheight connect com camera light selectpoint frustum "
    "jointlength jointwidth actuatorlength actuatorwidth framelength framewidth constraint "
    "slidercrank",
    "rgba": "fog haze force inertia joint actuator actuatornegative actuatorpositive com camera "
    "light selectpoint connect contactpoint contactforce contactfriction contacttorque contactgap "
    "rangefinder constraint slidercrank crankbroken frustum bv bvactive",
    "numeric": "name size data",
    "text": "name data",
    "tuple": "name",
    "element": "objtype objname prm",
    "texture": "name class type file fileup filedown fileleft fileright filefront fileback builtin "
    "content_type colorspace embed gridsize gridlayout rgb1 rgb2 mark markrgb random width height "
    "hflip vflip nchannel",
    "material": "name class texture texrepeat texuniform rgba emission specular shininess "
    "reflectance metallic roughness",
    "layer": "texture role",
    "skin": "name file material rgba group inflate vertex texcoord face",
    "bone": "body bindpos bindquat vertid vertweight",
    "camera": f"name class {_TURNS} mode target fovy ipd resolution output projection distortion "
    "focal focalpixel principal principalpixel sensorsize user",
    "light": "name class pos dir mode target type directional active castshadow ambient diffuse "
    "specular attenuation cutoff exponent intensity range bulbradius softness texture",
}
