"""Every fenced block of the README and the manual is checked, by its language.

sh, python      is run on the CPU backend, in a folder that has the files which the manual names
c, cpp, cmake   is part of a file that the tests build. Fragments can go in samples.cu
text            is output or a synopsis
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["BUILD_FOLDER"])

# A command that builds all of Isomem or boots a machine is not run again here, if it ends a line of
# one of these.
SCRIPTS = [ROOT / ".ci/run", ROOT / "scripts/quickstart", *ROOT.glob("scripts/check-*")]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FILES = {
    "app": BUILD / "bin/ring",
    "build": BUILD,
    "lib": BUILD / "lib",
    "include": ROOT / "include",
    "examples": ROOT / "examples",
    "kernel.cu": ROOT / "test/bitcode/exchange.cu",
    "ring.mlir": ROOT / "examples/mlir/ring.mlir",
}
SAMPLES = [
    pytest.param(*block.groups()[1:], id=f"{page.name}:{line}")
    for page in PAGES
    for block in re.finditer(r"^ *(```|~~~)(\w*)(.*?)^ *\1", page.read_text(), re.M | re.S)
    for line in [block.string.count("\n", 0, block.start()) + 1]
]


def squeezed(code):
    return " ".join(code.split())


def commands_in(script):
    """Without comments, and each on one line."""
    lines = re.sub(r"(^| )#.*", "", script, flags=re.M).replace("\\\n", "").splitlines()
    return [squeezed(line) for line in lines if line.strip()]


def is_in_a_script(command):
    lines = (line for script in SCRIPTS for line in commands_in(script.read_text()))
    return any(f" {line}".endswith(f" {command}") for line in lines)


def built_files(language):
    if language == "cmake":
        return ROOT.glob("test/**/CMakeLists.txt")
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(command["directory"], command["file"]) for command in commands}


def run(command, folder):
    for name, target in FILES.items():
        (folder / name).symlink_to(target)
    tools = f"{BUILD}/bin:{Path(sys.executable).parent}:{os.environ['LLVM_BIN']}"
    settings = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "CPATH": f"{BUILD}/clang-shim",
        "ISOMEM_BACKEND": "cpu",
        "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME": "lo",
    }
    status = subprocess.run(command, cwd=folder, env=os.environ | settings, timeout=120).returncode
    if status == 77:
        pytest.skip(f"{command[0]} cannot run here")
    assert status == 0


@pytest.mark.parametrize(("language", "code"), SAMPLES)
def test_sample(language, code, tmp_path):
    if "#SBATCH" in code:
        (tmp_path / "job").write_text(code.lstrip())
        sbatch = f"NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME= sbatch --wait -D {tmp_path} {tmp_path}/job"
        run([ROOT / "test/launch/cluster.sh", "sh", "-c", sbatch], tmp_path)
        assert next(tmp_path.glob("slurm-*.out")).read_text().count("the right data") == 16
    elif language == "sh":
        code = "\n".join(command for command in commands_in(code) if not is_in_a_script(command))
        if "kernel.bc" in code:
            clang = "clang++ --cuda-device-only --cuda-gpu-arch=sm_90 -O2 -fgpu-rdc -emit-llvm"
            code = f"{clang} -Iinclude -DNVSHMEM_HOSTLIB_ONLY -c kernel.cu -o kernel.bc\n{code}"
        run(["bash", "-euo", "pipefail", "-c", code], tmp_path)
    elif language == "python":
        if "torch" in code:
            pytest.importorskip("torch")
        (tmp_path / "sample.py").write_text(code)
        run(["isomem-run", "-n", "2", "python", "sample.py"], tmp_path)
    elif language in ("c", "cpp", "cuda", "cmake"):
        # A sample may leave out what lies between its paragraphs.
        parts = [squeezed(part) for part in code.split("\n\n")]
        files = [squeezed(path.read_text()) for path in built_files(language)]
        assert any(all(part in file for part in parts) for file in files), "no built file has it"
    else:
        assert language == "text", "there is no check for this language"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
