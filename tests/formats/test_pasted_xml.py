"""MJCF and URDF that has been through a word processor, a web page, an older editor or Git."""

import pytest

import jaxsim

MJCF = """<mujoco model="Épaule"><worldbody>
<body name="arm" pos="0 0 -1"><joint/><geom size="0.1"/></body>
</worldbody></mujoco>"""
URDF = """<robot name="Épaule">
<link name="arm"><collision><origin xyz="0 0 -1"/>
<geometry><sphere radius="0.1"/></geometry></collision></link></robot>"""


@pytest.mark.parametrize("text", [MJCF, URDF], ids=["MJCF", "URDF"])
@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda x: x.replace('"arm"', "“arm”").encode(), "line 2, column 12.*left double quot"),
        (lambda x: x.replace(' name="arm', '\xa0name="arm').encode(), "line 2.*no-break space"),
        (lambda x: x.replace("-1", "−1").encode(), "line 2.*the minus sign '−'"),
        (lambda x: x.replace("-1", "–1").encode(), "line 2.*the en dash '–'"),
        (lambda x: x.encode("cp1252"), "line 1.*is not UTF-8. Save it as UTF-8"),
        (lambda x: f"```xml\n{x}\n```".encode(), "line 1, column 1.*'```xml'"),
        (lambda x: x[: x.rindex("</")].encode(), "line 3.*may be cut short"),
        (lambda x: x.replace("Épaule", "É & D").encode(), "line 1.*' D\">.*a bare &"),
    ],
)
def test_the_message_names_the_cause(tmp_path, text, saved, cause):
    (file := tmp_path / "arm.xml").write_text(text, "utf-8")
    assert jaxsim.load(file).title == "Épaule"
    file.write_bytes(saved(text))
    with pytest.raises(jaxsim.SceneError, match=cause):
        jaxsim.load(file)


@pytest.mark.parametrize("name", ["arm.stl", "arm.obj"])
def test_a_mesh_that_git_has_not_fetched_is_named_as_such(tmp_path, name):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\nsize 123\n")
    asset = f'<asset><mesh file="{name}"/></asset><worldbody>'
    mjcf = MJCF.replace("<worldbody>", asset).replace('size="0.1"', 'type="mesh" mesh="arm"')
    urdf = URDF.replace('sphere radius="0.1"', f'mesh filename="{name}"')
    for text, options in ((mjcf, {}), (urdf, {"floating": True})):
        (file := tmp_path / "arm.xml").write_text(text, "utf-8")
        with pytest.raises(jaxsim.SceneError, match="git lfs pull"):
            jaxsim.load(file, **options)
