"""Where files are read and written, and what a new file keeps of the one that it replaces."""

import stat

import pytest
from experiments import STONE

import jaxsim


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return home


def test_a_tilde_is_the_home_folder_in_every_call(home):
    STONE.save("~/scenes/stone.json")
    assert jaxsim.load("~/scenes/stone.json").to_dict() == STONE.to_dict()
    for scenes in ("~/scenes", ["~/scenes"], ["~/scenes/stone.json"]):
        assert (jaxsim.sweep(scenes, until=0, out="~/ends.csv")["status"] == "ok").all()
    STONE.run(0.1).save("~/run.html")
    (home / "fall.csv").write_text("t,y\n0,1\n1,2\n")
    assert list(jaxsim.Recording("~/fall.csv")["y"]) == [1, 2]
    assert (home / "ends.csv").exists() and (home / "run.html").exists()
    assert list(home.parent.iterdir()) == [home]


def test_a_name_may_begin_with_a_tilde(home):
    STONE.save("~draft.json")
    assert jaxsim.load("~draft.json").to_dict() == STONE.to_dict()
    assert (home.parent / "~draft.json").exists()


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "stone.json").touch(0o600)
    STONE.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
