import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

from fusion_jax.training.placement import fitting_width, map_trials
from tests.training.toy import DATA, TRAINER, trial

TOLERANCE = 1e-4  # on every weight and loss, after 60 steps
PROGRAM = """
import sys, jax, numpy as np
from fusion_jax.training import hosts, placement
from tests.training.toy import DATA, TRAINER, trial
hosts.start()
results = placement.map_trials(TRAINER, DATA, [trial(seed, 20 + seed) for seed in range(5)])
assert len(placement.map_trials(TRAINER, DATA, [trial(0)])) == 1  # fewer trials than hosts
if hosts.is_writer():
    np.savez(f"{sys.argv[1]}/{jax.process_index()}-{jax.device_count()}", *jax.tree.leaves(results))
"""


@pytest.fixture(scope="module")
def one_by_one():
    with jax.default_matmul_precision("highest"):
        return jax.tree.leaves([jax.jit(TRAINER)(DATA, trial(seed, 20 + seed)) for seed in range(5)])


def assert_agree(leaves, expected):
    for a, b in zip(leaves, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=TOLERANCE)


@pytest.mark.parametrize("width", [None, 1, 3])
def test_threads_and_vmap_agree_with_a_plain_loop(width, one_by_one):
    with jax.default_matmul_precision("highest"):
        results = map_trials(TRAINER, DATA, [trial(seed, 20 + seed) for seed in range(5)], width)
    assert_agree(jax.tree.leaves(results), one_by_one)


def test_two_hosts_with_two_devices_each_agree_with_one_and_one_writes(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "JAX_NUM_PROCESSES": "2"}
    env |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    command = [sys.executable, "-c", PROGRAM, tmp_path]
    hosts = [subprocess.Popen(command, env=env | {"JAX_PROCESS_ID": str(i)}) for i in range(2)]
    try:
        assert [host.wait(timeout=200) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["0-4.npz"]
    subprocess.run(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=True)
    assert_agree(np.load(tmp_path / "0-4.npz").values(), np.load(tmp_path / "0-1.npz").values())


@pytest.mark.parametrize(("room", "width"), [(1000, 10), (70, 5), (45, 4), (3, 1)])
def test_the_width_follows_from_the_memory(room, width):
    assert fitting_width(10, 10, room, 128) == width
