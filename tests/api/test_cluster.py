"""Jobs on a real Dask cluster of two workers, on loopback."""

import functools
import os
import socket
import uuid

import distributed
import jax.numpy as jnp
import numpy as np
import psutil
import pytest

import jaxsim
from jaxsim._base import releases
from jaxsim._compiler import core_count
from jaxsim._jobs import clients, cluster
from jaxsim._jobs.batches import Part
from jaxsim._jobs.chunks import run_parts


def run(client, compute, runs, size, keep=print):
    run_parts(
        [Part([0], runs, np.arange, compute, lambda: size, lambda _, x: x, str)], keep, None, client
    )


@pytest.fixture(scope="module")
def client():
    with clients.connected(None, 2) as client:
        yield client


def test_the_cluster_listens_on_loopback_alone_and_divides_the_cores(client):
    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [found for pid in pids for found in psutil.Process(pid).net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == "LISTEN"} == {"127.0.0.1"}
    assert list(client.run(core_count).values()) == [max(core_count() // 2, 1)] * 2


def test_a_worker_unpickles_a_job_once_and_runs_it_in_the_callers_precision(client, x64):
    class Compute:
        def __call__(self, runs, real):
            mark = self.__dict__.setdefault("mark", uuid.uuid4().int % 2**60)
            return {"third": jnp.asarray(runs) / 3, "mark": np.full(len(runs), mark)}

    pieces = {}
    run(client, Compute(), 1000, 7, lambda piece: pieces.update({piece.start: piece.arrays}))
    thirds = np.concatenate([pieces[start]["third"] for start in sorted(pieces)])
    np.testing.assert_allclose(thirds, np.arange(1000) / 3, rtol=1e-15)
    assert len({mark for x in pieces.values() for mark in x["mark"]}) <= 2 < len(pieces)


def test_an_error_on_a_worker_reaches_the_caller(client):
    def compute(runs, real):
        raise jaxsim.SceneError("no such thing")

    with pytest.raises(jaxsim.SceneError, match="no such thing"):
        run(client, compute, 9, 2)


def test_a_worker_of_another_release_is_refused(client, monkeypatch):
    def pretend(release):
        releases.release = release

    client.run(pretend, lambda: "0.1")
    with monkeypatch.context() as patch, pytest.raises(jaxsim.SceneError, match=r"0\.1, not 0\.2"):
        patch.setattr(releases, "release", lambda: "0.2")
        run(client, lambda runs, real: {"run": runs}, 9, 2)
    own = releases.release()
    client.run(pretend, lambda: own)


def test_a_sweep_that_loses_a_worker_midway_equals_the_local_one(client, tmp_path, monkeypatch):
    values = {"ball.velocity.y": np.linspace(-3, 3, 40_001)}
    sweep = functools.partial(jaxsim.sweep, jaxsim.scenario("projectile"), values, until=1.0)
    learn, arrivals = cluster._Sender.learn, []

    def kill_at_the_second_chunk(sender, arrays, seconds):
        arrivals.append(seconds)
        if len(arrivals) == 2:
            victim.kill()
        learn(sender, arrays, seconds)

    victim = psutil.Process(min(client.run(os.getpid).values()))
    monkeypatch.setattr(cluster._Sender, "learn", kill_at_the_second_chunk)
    remote = sweep(client=client, checkpoint=tmp_path)
    assert len(arrivals) > 6
    assert not victim.is_running()
    assert remote.equals(sweep())
    assert remote.equals(sweep(checkpoint=tmp_path))
    client.wait_for_workers(2)


def test_a_scheduler_is_joined_by_its_address_and_left_running(client):
    with clients.connected(client.scheduler.address, None) as guest:
        assert guest.submit(abs, -2).result() == 2
    assert client.submit(abs, -3).result() == 3


def test_mistakes_are_named(client, monkeypatch):
    def refused(words, *arguments):
        with pytest.raises(jaxsim.SceneError, match=words), clients.connected(*arguments):
            pass

    refused("Keep one", client.scheduler.address, 2)
    refused("--workers: found 0", None, 0)
    monkeypatch.setattr(clients, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused("Give the address", f"tcp://127.0.0.1:{deaf.getsockname()[1]}", None)
    (closed := distributed.Client(client.scheduler.address)).close()
    for wrong in (closed, client.scheduler.address):
        with pytest.raises(jaxsim.SceneError, match="Give an open"):
            jaxsim.sweep(jaxsim.scenario("projectile"), until=1, client=wrong)
