"""Runs commands under each profiler, in turn, and takes medians."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
WORKLOAD = BUILD / "bench/workload"
COMMAND = BUILD / "selfprof"
PYTHON: list[str | Path] = ["/usr/bin/python3", ROOT / "tests/fixtures/work.py"]
HZ = 997


@dataclass(frozen=True)
class Profiler:
    name: str
    preload: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    prefix: Sequence[str] = ()


NONE = Profiler("unprofiled")
BARE_TIMER = Profiler("bare timer", variables={"BARE": "timer"})
BARE_COPY = Profiler("bare timer with a stack copy", variables={"BARE": "copy"})
BARE_INHERITED = Profiler("bare inherited events", variables={"BARE": "inherited"})
SELFPROF = Profiler("selfprof", str(BUILD / "libselfprof.so"))
GPERFTOOLS = Profiler(
    "gperftools", "libprofiler.so.0", {"CPUPROFILE": "gperf.prof", "CPUPROFILE_FREQUENCY": str(HZ)}
)
PERF = Profiler(
    "perf",
    prefix=f"perf record -q -N -e task-clock -F {HZ} --call-graph dwarf -o perf.data --".split(),
)
ASYNC = Profiler(
    "async-profiler",
    os.environ.get("ASYNC_PROFILER", ""),
    {"ASPROF_COMMAND": f"start,event=cpu,interval={10**9 // HZ},cstack=dwarf,file=async.collapsed"},
)
# perf opens its timer on every thread and child, and records next to nothing.
BARE = Profiler(
    "bare timer",
    prefix=f"perf record -q -N -n -B --no-bpf-event -e task-clock -F {HZ} -o /dev/null --".split(),
)


def with_options(**options: str) -> Profiler:
    return replace(SELFPROF, variables={f"SELFPROF_{k}": v for k, v in options.items()})


def peers() -> list[Profiler]:
    """Those that this machine has."""
    return [GPERFTOOLS] + [PERF] * bool(shutil.which("perf")) + [ASYNC] * bool(ASYNC.preload)


@dataclass
class Run:
    numbers: list[float]  # that the command printed
    wall_ms: float
    ended_s: float  # on the monotonic clock
    cpu_ms: float


def environment_of(profiler: Profiler, first: str = "") -> dict[str, str]:
    preload = f"{first} {profiler.preload}".strip()
    return {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "LD_PRELOAD": preload, **profiler.variables}


def run(
    command: Sequence[str | Path], profiler: Profiler = NONE, first: str = "", quiet: bool = False
) -> Run:
    """`first` is a library to preload ahead of the profiler."""
    started = time.monotonic()
    with subprocess.Popen(
        [*profiler.prefix, *command],
        env=environment_of(profiler, first),
        stdout=subprocess.DEVNULL if quiet else subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        output = process.stdout.read() if process.stdout else b""
        _, process.returncode, usage = os.wait4(process.pid, 0)
    ended = time.monotonic()
    if process.returncode:
        raise RuntimeError(f"{command} under {profiler.name}: status {process.returncode:#x}")
    return Run(
        [float(word) for word in re.findall(rb"-?\d+\.\d+", output)],
        (ended - started) * 1e3,
        ended,
        (usage.ru_utime + usage.ru_stime) * 1e3,
    )


def wall_ms(command: Sequence[str | Path]) -> float:
    return min(run(command, quiet=True).wall_ms for _ in range(3))


def peak_mb(command: Sequence[str | Path], profiler: Profiler) -> float:
    """Through time(1), since a child of this process would start with this process's peak."""
    timed = ["/usr/bin/time", "-o", "peak", "-f", "%M", "env", f"LD_PRELOAD={profiler.preload}"]
    run(command, replace(profiler, preload="", prefix=timed))
    return int(Path("peak").read_text()) / 1024


Measure = Callable[[Profiler], float]
Pick = Callable[[Sequence[float]], float]


def medians(
    profilers: Sequence[Profiler], rounds: int, measure: Measure, pick: Pick = statistics.median
) -> dict[str, float]:
    """Each round visits every profiler, so that a change in the machine's mood hits all alike."""
    results = [[measure(profiler) for profiler in profilers] for _ in range(rounds)]
    return {p.name: pick(column) for p, column in zip(profilers, zip(*results))}


def added(
    profilers: Sequence[Profiler], rounds: int, measure: Measure, pick: Pick = statistics.median
) -> dict[str, float]:
    """The medians, less that of the unprofiled program."""
    values = medians([NONE, *profilers], rounds, measure, pick)
    plain = values.pop(NONE.name)
    return {name: value - plain for name, value in values.items()}
