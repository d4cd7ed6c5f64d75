"""Jobs that start and end, seen from outside. They use the CPU backend."""

import os
import shutil
import subprocess
import sys

import pytest

import isomem

SETTINGS = {"ISOMEM_BACKEND": "cpu", "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME": "lo"}
ISOMEM_RUN = [isomem.PREFIX / "bin/isomem-run", "-n", "3"]
PRELUDE = """
import isomem, numpy, os

def report(value):
    os.write(1, f"{value}\\n".encode())

def gathered(value):
    with isomem.empty(isomem.n_pes(), "int64") as everyone:
        isomem.fcollect(everyone, numpy.array([value]))
        return numpy.asarray(everyone).tolist()
"""


def run(launcher, program, status=0):
    command = [*launcher, sys.executable, "-c", PRELUDE + program]
    environment = os.environ | SETTINGS | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return sorted(done.stdout.splitlines()), done.stderr


def test_groups_of_torch_distributed(tmp_path):
    pytest.importorskip("torch")
    program = f"""
import torch.distributed as dist
rank = int(os.environ["ISOMEM_RANK"])
dist.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=3)
pair = dist.new_group([1, 2])
for group in [dist.group.WORLD] + [pair] * (rank > 0):
    isomem.init(group)
    report(gathered(10 * rank))
    assert isomem.finalize()
dist.barrier()
"""
    assert run(ISOMEM_RUN, program)[0] == ["[0, 10, 20]"] * 3 + ["[10, 20]"] * 2


def test_communicators_of_mpi4py():
    if not shutil.which("mpirun"):
        pytest.skip("there is no mpirun")
    mpirun = "mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 3"
    program = """
from mpi4py.MPI import COMM_WORLD
isomem.init(COMM_WORLD.Split(COMM_WORLD.rank % 2, -COMM_WORLD.rank))
report(gathered(COMM_WORLD.rank))
try:
    isomem.init(COMM_WORLD)
except isomem.Error as error:
    assert "cannot join another" in str(error)
    isomem.finalize()
    isomem.init(COMM_WORLD)
    report(gathered(7))
"""
    lines, _ = run([*mpirun.split(), "--mca", "btl", "self,vader"], program)
    assert lines == ["[1]", "[2, 0]", "[2, 0]"] + ["[7, 7, 7]"] * 3


def test_an_array_outlives_finalize():
    program = """
isomem.init()
isomem.init()
tensor, team = isomem.zeros(2), isomem.WORLD.split(range(3))
kept = numpy.from_dlpack(tensor.peer(1)) if isomem.my_pe() == 0 else []
assert not isomem.finalize()
report(sum(kept))
del kept
assert isomem.finalize()
isomem.init()
try:
    team.size
except isomem.Error:
    kept_until_exit = numpy.from_dlpack(isomem.zeros(2))
    report(gathered(1))
"""
    lines, errors = run(ISOMEM_RUN, program)
    assert (lines, errors) == (["0", "0", "0.0"] + ["[1, 1, 1]"] * 3, "")


def test_an_uncaught_exception_ends_the_job():
    program = """
isomem.init()
with isomem.zeros(1, "uint64") as signal:
    isomem.signal_op(signal, 0, 99 if isomem.my_pe() == 1 else 0)
    isomem.wait_until(signal, "==", 1)
"""
    _, errors = run(ISOMEM_RUN, program, status=1)
    assert "isomem.Error: PE 1: nvshmemx_signal_op_on_stream: there is no PE 99" in errors
    assert "PE 0: ending because PE 1 exited with status 1" in errors


def test_a_failed_init_can_be_tried_again():
    program = """
os.environ["ISOMEM_BACKEND"] = "abacus"
for call in (isomem.my_pe, isomem.barrier, isomem.init):
    try:
        call()
    except isomem.Error as error:
        report(error)
os.environ["ISOMEM_BACKEND"] = "cpu"
isomem.init()
report(gathered(5))
"""
    lines, _ = run([], program)
    assert [line.count("no job is running") for line in lines] == [0, 1, 1, 0]
    assert lines[0] == "[5]" and "abacus" in lines[3]
