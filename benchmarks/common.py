"""What the benchmarks share."""

import argparse
import contextlib
import csv
import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

GAMES = ("Qbert", "Pong", "Breakout", "Seaquest", "SpaceInvaders")
EPISODES = Path(__file__).parent / "data" / "episodes.json"
_REPORT = "report: "
# Run as root and on more ranks than cores under Open MPI too, and talk over loopback only.
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_IFACE": "lo",
}


def processor() -> str:
    """The processor's name, and how many cores this process may use."""
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                name = line.partition(":")[2].strip()
                break
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{name}, {cores} core{'s' * (cores != 1)}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, aligned for reading as it is: the first column left, the others right."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *others in lines:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]), "|")
    print(flush=True)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    class Formatter(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
        pass

    return argparse.ArgumentParser(description=description, formatter_class=Formatter)


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _whole_lines(folder / "metrics.jsonl")]


def read_evaluations(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _whole_lines(folder / "evaluations.jsonl")]


def read_episodes(folder: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(_whole_lines(folder / "episodes.csv")))


def _whole_lines(path: Path) -> list[str]:
    return path.read_text().split("\n")[:-1]  # the run may still be writing


def launcher(ranks: int) -> list[str]:
    """The words before a command. One rank runs without a launcher."""
    if ranks == 1:
        return []
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (mpirun := shutil.which("mpirun", path=path)):
        sys.exit("This needs mpirun. Run: pip install mpich")
    return [mpirun, "-np", str(ranks)]


class Job:
    """A script's own ranks, started again as `script --rank-of ARGUMENTS`."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self._output = ""

    def next_report(self) -> Any:
        """What a rank next passes to `report`."""
        for line in self.process.stdout:
            if _REPORT in line:
                return json.loads(line.partition(_REPORT)[2])
            self._output += line
        sys.exit(f"The job ended without reporting:\n{self._output}")

    def finish(self) -> None:
        self._output += self.process.stdout.read()
        if self.process.wait():
            sys.exit(f"The job failed:\n{self._output}")


@contextlib.contextmanager
def started(script: str, ranks: int, **arguments: Any) -> Iterator[Job]:
    """A job that does not outlive the block."""
    words = [sys.executable, script, "--rank-of", json.dumps(arguments, default=str)]
    with subprocess.Popen(
        [*launcher(ranks), *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | MPI_ENVIRONMENT,
    ) as process:
        try:
            yield Job(process)
        finally:
            if process.poll() is None:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()


def rank_arguments() -> dict[str, Any] | None:
    """In a process that `started` made, the arguments it was given."""
    if sys.argv[1:2] != ["--rank-of"]:
        return None
    for library in ("OMP", "OPENBLAS", "MKL"):  # as `es train` does, before NumPy loads
        os.environ[f"{library}_NUM_THREADS"] = "1"
    return json.loads(sys.argv[2])


def report(value: Any) -> None:
    sys.stdout.write(f"{_REPORT}{json.dumps(value)}\n")  # one write, so ranks' lines stay whole
    sys.stdout.flush()
