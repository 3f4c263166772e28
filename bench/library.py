"""Figures for the library: what it costs a program, and how soon the profile is there."""

import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from measure import (
    ASYNC,
    BARE_COPY,
    BARE_INHERITED,
    BARE_TIMER,
    BUILD,
    GPERFTOOLS,
    HZ,
    NONE,
    PERF,
    PYTHON,
    ROOT,
    SELFPROF,
    WORKLOAD,
    Profiler,
    added,
    medians,
    peak_mb,
    peers,
    run,
    with_options,
)
from table import figure, report

STAMP = str(BUILD / "bench/stamp.so")


@figure
def pause() -> None:
    helper: list[float] = []

    def measure(profiler: Profiler) -> float:
        paused, others = run([WORKLOAD, "pause"], profiler).numbers
        helper.extend([others / HZ] * (profiler == SELFPROF))
        return paused / HZ

    # gperftools is left out: its samples come only with the kernel's tick, at a lower rate.
    values = added([SELFPROF, BARE_TIMER, BARE_COPY, *peers()[1:]], 9, measure)
    bare = {BARE_TIMER.name: values[BARE_TIMER.name]}
    report("Pause per sample, 60 frames deep", "µs", values, {BARE_TIMER.name: 1.2, ASYNC.name: 0.5})
    report("Helper CPU per sample", "µs", {SELFPROF.name: sorted(helper)[len(helper) // 2], **bare}, {BARE_TIMER.name: 1 / 4})


@figure
def unwinding() -> None:
    ours, plain = run([BUILD / "bench/unwind", f"exec {PYTHON[0]} {PYTHON[1]} 10000"]).numbers
    report("Unwinding python3, warm", "ns a frame", {SELFPROF.name: ours, "libunwind": plain}, {"libunwind": 1 / 50})


def self_timed(command: Sequence[str | Path]) -> Callable[[Profiler], float]:
    return lambda profiler: run(command, profiler).numbers[0]


@figure
def loops() -> None:
    commands: dict[str, list[str | Path]] = {
        "1,000 `getc`": [WORKLOAD, "getc"],
        "64 `malloc` and `free`": [WORKLOAD, "malloc"],
        "1,000 `shared_ptr` copies": [BUILD / "bench/shared_ptr"],
    }
    for title, command in commands.items():
        report(title, "µs", medians([SELFPROF, NONE, *peers()], 7, self_timed(command)), {NONE.name: 1.1})


@figure
def processes() -> None:
    def wall_ms(profiler: Profiler) -> float:
        return run([WORKLOAD, "nothing"], profiler).wall_ms

    # The kernel arms perf for the whole machine at the first event, and disarms it a second after
    # the last. The slow peers would make every round pay for that.
    values = added([SELFPROF, GPERFTOOLS], 200, wall_ms) | added(peers()[1:], 5, wall_ms)
    process = {"a new process": values[SELFPROF.name]}
    report("Added to a short process", "ms", values, {GPERFTOOLS.name: 1 / 3})

    fork = added([SELFPROF], 7, self_timed([WORKLOAD, "forks"]))[SELFPROF.name] / 1e3
    report("Added to a fork", "ms", {SELFPROF.name: fork, **process}, {"a new process": 1 / 2})

    loop = ["sh", "-c", f"for i in $(seq 300); do {WORKLOAD} nothing; done"]
    values = added([SELFPROF, GPERFTOOLS], 3, lambda profiler: run(loop, profiler).cpu_ms / 1e3)
    report("CPU added to 300 short processes", "s", values, {GPERFTOOLS.name: 1 / 3})


@figure
def threads() -> None:
    values = medians([SELFPROF, BARE_INHERITED, NONE], 9, self_timed([WORKLOAD, "threads"]))
    report("Creating and joining a thread", "µs", values, {BARE_INHERITED.name: 1.3})


@figure
def switches() -> None:
    def switch_us(profiler: Profiler) -> float:
        _settling, steady = run([WORKLOAD, "switches"], profiler).numbers
        return steady / 2

    forced = replace(with_options(ENGINE="perf"), name="selfprof held to perf events")
    values = medians([SELFPROF, NONE, forced, *peers()], 3, switch_us)
    report("A context switch between two threads that do nothing else", "µs", values, {})


@figure
def signals() -> None:
    values = medians([SELFPROF, NONE, *peers()], 3, self_timed([WORKLOAD, "signals"]))
    report("A signal that the program sends itself", "µs", values, {})


def time_to_profile(command: Sequence[str | Path], inlines: bool = False) -> Callable[[Profiler], float]:
    """From the program's last destructor until there are stacks with names, in milliseconds."""
    then: dict[str, list[str | Path]] = {
        GPERFTOOLS.name: ["google-pprof", "--collapsed", command[0], "gperf.prof"],
        PERF.name: ["perf", "script", "--inline" if inlines else "--no-inline"],
    }

    def measure(profiler: Profiler) -> float:
        program = run(command, profiler, first=STAMP)
        after = run(then[profiler.name], quiet=True).wall_ms if profiler.name in then else 0
        return (program.ended_s - program.numbers[0]) * 1e3 + after

    return measure


@figure
def finishing() -> None:
    def output_of(*command: str) -> str:
        return subprocess.check_output(command, text=True).strip()

    Path("templates.ii").write_text(output_of("g++", "-E", str(ROOT / "tests/fixtures/templates.cc")))
    cc1plus = [output_of("g++", "-print-prog-name=cc1plus"), "-quiet", "-O2", "templates.ii", "-o", "/dev/null"]
    commands: dict[str, Sequence[str | Path]] = {"python3": PYTHON, "cc1plus": cc1plus}
    for name, command in commands.items():
        values = added([SELFPROF, *peers()], 3, time_to_profile(command))
        report(f"From the end of {name} to its profile", "ms", values, {GPERFTOOLS.name: 1 / 20})


@figure
def memory() -> None:
    def peak(rounds: int) -> Callable[[Profiler], float]:
        return lambda profiler: peak_mb([*PYTHON, str(rounds)], profiler)

    values = added([SELFPROF, *(peer for peer in peers() if peer != PERF)], 3, peak(40))
    values["selfprof over 20 times as long"] = added([SELFPROF], 1, peak(800))[SELFPROF.name]
    report("Resident memory added to python3", "MB", values, {GPERFTOOLS.name: 1 / 2})


@figure
def inlines() -> None:
    if not shutil.which("perf"):
        return
    small, large = BUILD / "bench/inlined", BUILD / "bench/inlined_large"
    sizes = [f"{program.stat().st_size / 1e6:.0f} MB" for program in (small, large)]
    values = added([SELFPROF, PERF], 1, time_to_profile([large], inlines=True))
    report(f"From the end of a {sizes[1]} `-g` program to its inlined frames", "ms", values, {PERF.name: 1 / 20})

    def cost(program: Path) -> tuple[float, float]:
        cpu_ms = run([program], SELFPROF).cpu_ms - run([program]).cpu_ms
        return cpu_ms, peak_mb([program], SELFPROF) - peak_mb([program], NONE)

    for title, unit, of_large, of_small in zip(("CPU", "Memory"), ("ms", "MB"), cost(large), cost(small)):
        report(f"{title} added to it", unit, {SELFPROF.name: of_large, f"to the same code in {sizes[0]}": of_small}, {})
