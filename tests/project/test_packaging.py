"""What is distributed works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from launching import ROOT, flags

import es

pytestmark = pytest.mark.exhaustive


def run(words, folder, **env):
    result = subprocess.run(
        words, cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=250
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize(("compiler", "backend"), [({}, "native"), ({"CC": "no-such-cc"}, "numpy")])
def test_a_wheel_built_from_the_sdist_trains_and_replays(tmp_path, compiler, backend):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "es", source / "es", ignore=shutil.ignore_patterns("*.so", "__pyc*"))
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, source)
    run([sys.executable, "-m", "build", "--no-isolation"], source, **compiler)
    (wheel,) = source.glob("dist/*.whl")

    # The new environment borrows this one's dependencies, but not its editable es.
    venv.create(environment := tmp_path / "environment")
    python = environment / "bin/python"
    (packages,) = environment.glob("lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "--python", python]
    run([*pip, "install", "--no-index", "--no-deps", wheel], tmp_path)
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    where = run([python, "-c", "import es; print(es.__file__)"], tmp_path).stdout
    assert where.startswith(str(packages))

    trained = run([environment / "bin/es", "train", *flags("run", iterations=1)], tmp_path)
    assert f" network, {backend}" in trained.stdout
    assert (", ale-py, seed" in trained.stdout) == (backend == "numpy")
    assert ("C compiler" in trained.stderr) == (backend == "numpy")
    replayed = run([environment / "bin/es", "replay", "run", "--episodes=1", "--json"], tmp_path)
    assert json.loads(replayed.stdout)["episodes"][0]["steps"] == 80
    shipped = [environment / "bin/es", "replay", "pretrained:qbert", "--episodes=1", "--json"]
    if backend == "native":
        assert (
            json.loads(run(shipped, tmp_path).stdout)["mean"]
            == es.load("pretrained:Qbert").play()[0]
        )


def stand_in(folder, code):
    """A project with es's setup.py and a kernel of one line, whose folder is returned."""
    (kernel := folder / "es/kernel").mkdir(parents=True)
    (kernel / "stand_in.c").write_text(code)
    shutil.copy(ROOT / "setup.py", folder)
    return kernel


def test_a_compile_error_fails_the_install_and_its_remedy_works(tmp_path):
    stand_in(tmp_path, "#include <no_such_header.h>\n")
    words = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    failed = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert failed.returncode != 0 and not list(tmp_path.glob("dist/*"))
    assert all(part in failed.stdout + failed.stderr for part in ("no_such_header.h", "CC=none"))
    run(words, tmp_path, CC="none")
    assert list(tmp_path.glob("dist/*.whl"))


def test_fast_math_in_cflags_leaves_denormal_numbers_alone(tmp_path):
    """The linker does the harm, whatever the sources."""
    kernel = stand_in(tmp_path, "int nothing;\n")
    fast = "-Ofast -ffast-math -funsafe-math-optimizations"
    run([sys.executable, "setup.py", "build_ext", "--inplace"], tmp_path, CFLAGS=fast)
    (built,) = kernel.glob("_native*.so")
    program = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(sys.float_info.min / 2 > 0)"
    assert run([sys.executable, "-c", program, built], tmp_path).stdout == "True\n"
