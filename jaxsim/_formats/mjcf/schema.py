"""The elements of MJCF, what each may hold, and the defaults of what is simulated."""

from __future__ import annotations

from jaxsim._formats.mjcf.attributes import Attribute, Linear, Numbers, Series, Whole, Word, Zero
from jaxsim._formats.mjcf.show import SHOWN

Table = dict[str, Attribute]


def _texts(names: str) -> Table:
    return dict.fromkeys(names.split(), Attribute())


def _each(names: str, attribute: Attribute) -> Table:
    return dict.fromkeys(names.split(), attribute)


_OFF, _AUTO = Word("false true"), Word("auto true false")
_AMOUNT, _NUMBER, _LINEAR = Numbers(0.0, ge=0), Numbers(0.0), Linear(0.0, ge=0)
_POINT, _RANGE = Numbers((0.0, 0.0, 0.0)), Numbers((0.0, 0.0), is_range=True)
_QUATERNION, _UP = Numbers((1.0, 0.0, 0.0, 0.0)), Numbers((0.0, 0.0, 1.0))
_SOLREF, _SOLIMP = Numbers((0.02, 1.0), 1), Numbers((0.9, 0.95, 0.001, 0.5, 2.0), 1)
_PAIR_FRICTION = Numbers((1.0, 1.0, 0.005, 0.0001, 0.0001), 1, ge=0)
_CONDIM, _ADHESION = Word("3 1 4 6"), Zero("Adhesion")

ORIENTATIONS: Table = {"quat": _QUATERNION, "euler": _POINT, "zaxis": _UP}
ORIENTATIONS |= {"axisangle": Numbers((0.0, 0.0, 1.0, 0.0)), "xyaxes": Numbers((0.0,) * 6)}
_POSED = {"pos": _POINT, **ORIENTATIONS}
_SOFT: Table = {"solref": _SOLREF, "solimp": _SOLIMP}
_SHAPED = _POSED | {"fromto": Numbers((0.0,) * 6), "group": Whole()}
_SHAPED |= _texts("name class mesh material rgba user")

_COORDINATE = _texts("name class group user solreffriction solimpfriction") | {
    **_each("limited actuatorfrclimited", _AUTO),
    **_each("range actuatorfrcrange", _RANGE),
    **_each("stiffness damping", _LINEAR),
    "frictionloss": _AMOUNT,
    "margin": _NUMBER,
    "solreflimit": _SOLREF,
    "solimplimit": _SOLIMP,
    "springyield": Zero("A spring that yields"),
}
_TENDON = _COORDINATE | _texts("material rgba width tensionref")
_TENDON |= {"springlength": Numbers((-1.0, -1.0), 1), "armature": Zero("A tendon's armature")}
_EQUALITY = _SOFT | _texts("name class") | {"active": Word("true false")}
_POLYNOMIAL = _EQUALITY | {"polycoef": Numbers((0.0, 1.0, 0.0, 0.0, 0.0), 1)}
_LOOP = _EQUALITY | _texts("body1 body2 site1 site2") | {"anchor": _POINT}

_ACTUATOR = {
    **_texts("name class user joint jointinparent tendon site refsite body cranksite slidersite"),
    **_texts("cranklength lengthrange nsample interp"),
    **_each("ctrllimited forcelimited", _AUTO),
    **_each("ctrlrange forcerange", _RANGE),
    "gear": Numbers((1.0, 0.0, 0.0, 0.0, 0.0, 0.0), 1),
    "group": Whole(),
    "armature": _AMOUNT,
    "damping": _LINEAR,
    "delay": Zero("A delay"),
}
_ACTIVATED: Table = {"actlimited": _AUTO, "actrange": _RANGE}
_SERVO = _ACTUATOR | {"kp": Numbers(1.0, ge=0)} | _each("kv dampratio inheritrange", _AMOUNT)
ACTUATORS: dict[str, Table] = {
    "motor": _ACTUATOR,
    "position": _SERVO | {"timeconst": _AMOUNT},
    "velocity": _ACTUATOR | {"kv": Numbers(1.0, ge=0)},
    "intvelocity": _SERVO | _ACTIVATED,
    "damper": _ACTUATOR | {"kv": _AMOUNT},
    "cylinder": _ACTUATOR
    | {"timeconst": Numbers(1.0, ge=0), "area": Numbers(1.0), "diameter": _AMOUNT, "bias": _POINT},
    "general": {
        **_ACTUATOR,
        **_ACTIVATED,
        **_texts("actearly input velrange ffrange"),
        "actdim": Whole(-1),
        "inheritrange": _AMOUNT,
        "dyntype": Word("none integrator filter filterexact", "muscle user dcmotor pid"),
        "gaintype": Word("fixed affine", "muscle user dcmotor pid so3"),
        "biastype": Word("none affine", "muscle user dcmotor so3"),
        **_each("dynprm gainprm", Numbers((1.0,) + (0.0,) * 9, 1)),
        "biasprm": Numbers((0.0,) * 10, 1),
    },
}

# By tag, or by the tags of its parent and itself where one tag has two meanings.
ATTRIBUTES: dict[str, Table] = {
    **ACTUATORS,
    "mujoco": _texts("model"),
    "compiler": {
        **_texts("meshdir texturedir assetdir discardvisual fusestatic usethread conflict"),
        **_texts("passthrough savecanonical savecompiled saveinertial"),
        **_each("balanceinertia strippath fitaabb alignfree", _OFF),
        **_each("boundmass boundinertia", _AMOUNT),
        "settotalmass": Numbers(-1.0),
        "autolimits": Word("true false"),
        "angle": Word("degree radian"),
        "coordinate": Word("local", "global"),
        "eulerseq": Attribute(),
        "inertiafromgeom": _AUTO,
        "inertiagrouprange": Whole((0, 5)),
    },
    "option": {
        **_texts("integrator jacobian solver iterations tolerance ls_iterations ls_tolerance"),
        **_texts("noslip_iterations noslip_tolerance ccd_iterations ccd_tolerance"),
        **_texts("sdf_iterations sdf_initpoints sleep_tolerance"),
        "timestep": Numbers(0.002, gt=0),
        "gravity": Numbers((0.0, 0.0, -9.81)),
        "wind": _POINT,
        "magnetic": Numbers((0.0, -0.5, 0.0)),
        **_each("density viscosity", _AMOUNT),
        "impratio": Numbers(1.0, gt=0),
        "cone": Word("pyramidal elliptic"),
        "fricmix": Word("max", "geometric min"),
        "solmix": Word("average", "series"),
        "actuatorgroupdisable": Whole(()),
        "o_margin": _NUMBER,
        "o_solref": _SOLREF,
        "o_solimp": _SOLIMP,
        "o_friction": _PAIR_FRICTION,
    },
    "flag": {
        **_each("constraint equality frictionloss limit contact spring", Word("enable disable")),
        **_each("damper gravity clampctrl filterparent actuation sensor", Word("enable disable")),
        "override": Word("disable enable"),
        **_texts("warmstart refsafe midphase eulerdamp autoreset nativeccd island multiccd energy"),
        **_texts("fwdinv invdiscrete sleep diagexact ipc primalnoslip speculative"),
    },
    "default": _texts("class"),
    "body": _POSED
    | _texts("name childclass user sleep simple fuse")
    | {"mocap": _OFF, "gravcomp": _NUMBER},
    "frame": _POSED | _texts("name childclass"),
    "replicate": _texts("sep childclass") | _each("offset euler", _POINT) | {"count": Whole()},
    "inertial": _POSED
    | {
        "mass": _AMOUNT,
        "diaginertia": Numbers((0.0,) * 3, ge=0),
        "fullinertia": Numbers((0.0,) * 6),
    },
    "joint": {
        **_COORDINATE,
        "type": Word("hinge slide ball free"),
        "pos": _POINT,
        "axis": _UP,
        **_each("ref springref", _NUMBER),
        "armature": _AMOUNT,
        "springdamper": Numbers((0.0, 0.0), ge=0),
        "actuatorgravcomp": _OFF,
    },
    "freejoint": _texts("name group") | {"align": _AUTO},
    "geom": {
        **_SHAPED,
        **_SOFT,
        **_texts("hfield fluidcoef castshadow"),
        "type": Word("sphere plane hfield capsule ellipsoid cylinder box mesh", "sdf"),
        "size": Numbers((0.0, 0.0, 0.0), 1),
        **_each("contype conaffinity", Whole(1)),
        "condim": _CONDIM,
        "priority": Whole(),
        "friction": Numbers((1.0, 0.005, 0.0001), 1, ge=0),
        "mass": _AMOUNT,
        "density": Numbers(1000.0, ge=0),
        "shellinertia": _OFF,
        "solmix": Numbers(1.0, ge=0),
        **_each("margin gap", _NUMBER),
        "fitscale": Numbers(1.0, gt=0),
        "fluidshape": Word("none ellipsoid"),
        "adhesion": _ADHESION,
        "surfacevel": Zero("A moving surface"),
    },
    "site": _SHAPED
    | {
        "type": Word("sphere capsule ellipsoid cylinder box mesh"),
        "size": Numbers((0.005,) * 3, 1),
    },
    "camera": _texts(SHOWN["camera"]) | _POSED | {"resolution": Whole((1, 1))},
    "mesh": {
        **_texts("name class file content_type material normal texcoord facetexcoord"),
        **_texts("smoothnormal maxhullvert builtin params"),
        **_each("vertex face", Series()),
        "scale": Numbers((1.0, 1.0, 1.0)),
        "refpos": _POINT,
        "refquat": _QUATERNION,
        "inertia": Word("legacy convex exact shell"),
    },
    "hfield": _texts("name file content_type")
    | _each("nrow ncol", Whole())
    | {"size": Numbers((0.0,) * 4, gt=0), "elevation": Series()},
    "pair": {
        **_SOFT,
        **_texts("name class geom1 geom2"),
        **_each("margin gap", _NUMBER),
        "condim": _CONDIM,
        "friction": _PAIR_FRICTION,
        "solreffriction": Zero("A separate softness of friction"),
        "adhesion": _ADHESION,
    },
    "exclude": _texts("name body1 body2"),
    **dict.fromkeys(("fixed", "spatial", "default/tendon"), _TENDON),
    "fixed/joint": _texts("joint") | {"coef": _NUMBER},
    "spatial/site": _texts("site") | {"capstan": Zero("Capstan friction")},
    "pulley": {"divisor": Numbers(1.0, gt=0)},
    "default/equality": _EQUALITY,
    "connect": _LOOP,
    "weld": _LOOP | {"relpose": Numbers((0.0, 1.0) + (0.0,) * 5), "torquescale": Numbers(1.0)},
    "equality/joint": _POLYNOMIAL | _texts("joint1 joint2"),
    "equality/tendon": _POLYNOMIAL | _texts("tendon1 tendon2"),
    "key": _texts("name time plastic") | _each("qpos qvel act ctrl mpos mquat", Series()),
}

_IN_BODY = "body frame inertial joint freejoint geom site camera light"
CHILDREN = {
    "mujoco": "compiler option size statistic visual default extension custom asset worldbody "
    "deformable contact tendon equality actuator sensor keyframe",
    "compiler": "lengthrange",
    "option": "flag",
    "visual": "global quality headlight map scale rgba",
    "default": "default mesh texture material joint geom site camera light pair equality tendon "
    + " ".join(ACTUATORS),
    "custom": "numeric text tuple",
    "tuple": "element",
    "asset": "mesh hfield skin texture material",
    "material": "layer",
    "skin": "bone",
    "worldbody": "body frame geom site camera light",
    "body": _IN_BODY,
    "frame": _IN_BODY,
    "deformable": "skin",
    "contact": "pair exclude",
    "tendon": "fixed spatial",
    "fixed": "joint",
    "spatial": "site pulley",
    "equality": "connect weld joint tendon",
    "actuator": " ".join(ACTUATORS),
    "keyframe": "key",
}
# What these hold is kept as it stands. A plugin is refused where it is used.
UNREAD = ("sensor", "extension")

REFUSED = {
    **dict.fromkeys(("flex", "flexcomp", "flexstrain", "flexvert"), "A deformable body"),
    **dict.fromkeys(("dcmotor", "pid", "orientation"), "This kind of actuator"),
    "composite": "A composite body",
    "plugin": "A plugin",
    "muscle": "A muscle",
    "adhesion": "Adhesion",
    "spatial/geom": "A tendon that wraps round a geom",
}
# MuJoCo expands these into ordinary elements when it saves a model.
MACROS = ("attach", "model")
