"""Figures for real programs, and for ten to a hundred times the usual size."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from measure import BARE, BARE_INHERITED, BUILD, PYTHON, ROOT, SELFPROF, WORKLOAD, Profiler
from measure import added, peak_mb, peers, run, with_options
from table import figure, note, report

FIXTURES = ROOT / "tests/fixtures"
IMPORT_ALL = """
import importlib, pathlib, sysconfig
for file in pathlib.Path(sysconfig.get_config_var("DESTSHARED")).glob("*.so"):
    importlib.import_module(file.name.split(".")[0])
import asyncio, email.mime.text, http.server, unittest, xml.dom.minidom
"""


def real_programs() -> dict[str, Sequence[str | Path]]:
    """Those that this machine has."""
    if shutil.which("javac"):
        subprocess.run(["javac", "-d", ".", FIXTURES / "Work.java"], check=True)
    # Not rustup's stand-in, which needs its user's home.
    rust = subprocess.getoutput("rustc --print sysroot")
    # A copy, since the peers leave their profiles wherever make runs.
    shutil.copytree(ROOT, "project", ignore=shutil.ignore_patterns(".git", BUILD.name))
    programs: dict[str, Sequence[str | Path]] = {
        "`make -j2` of selfprof": ["make", "-sBj2", "-C", "project", "CFLAGS=-O0"],
        "clang++": ["clang++", "-std=c++17", "-O2", "-c", FIXTURES / "templates.cc"],
        "rustc": [f"{rust}/bin/rustc", "-O", "-Clto", FIXTURES / "work.rs"],
        "java": ["java", "-XX:+PreserveFramePointer", "-cp", ".", "Work"],
        "node": ["node", FIXTURES / "work.js"],
        "python3 importing all its extensions": [PYTHON[0], "-W", "ignore", "-c", IMPORT_ALL],
    }
    return {name: command for name, command in programs.items() if shutil.which(command[0])}


def least_added_ms(command: Sequence[str | Path], profilers: Sequence[Profiler], rounds: int) -> dict[str, float]:
    """Other work on the machine only ever adds time, so the fastest run of each is the truest."""
    failed: set[str] = set()

    def wall_ms(profiler: Profiler) -> float:
        try:
            return run(command, profiler, quiet=True).wall_ms
        except RuntimeError:
            if profiler not in peers():
                raise
            failed.add(profiler.name)
            return 0

    values = added(profilers, rounds, wall_ms, min)
    return {name: value for name, value in values.items() if name not in failed}


@figure
def programs() -> None:
    for name, command in real_programs().items():
        values = least_added_ms(command, [SELFPROF, *peers()], 3)
        report(f"Added to {run(command, quiet=True).wall_ms / 1e3:.2g} s of {name}", "ms", values, {})


@figure
def options() -> None:
    choices = {
        "the timer engine": with_options(ENGINE="timer"),
        "wall time": with_options(EVENT="wall"),
        "page faults": with_options(EVENT="page-faults"),
        "lines": with_options(LINES="1"),
        **{f"a `{ending}` file": with_options(OUTPUT=f"out{ending}") for ending in (".html", ".pb.gz", ".data")},
    }
    renamed = [Profiler(name, choice.preload, choice.variables) for name, choice in choices.items()]
    report("Added to python3 by default, and with", "ms", least_added_ms(PYTHON, [SELFPROF, *renamed], 7), {})


@figure
def events() -> None:
    kinds = {"breakpoint": "mem:watched:w", "uprobe": f"uprobe:{WORKLOAD}:make_events", "tracepoint": "syscalls:sys_enter_getppid"}
    command: list[str | Path] = [WORKLOAD, "events"]
    for kind, event in kinds.items() if os.getuid() == 0 else ():
        sampled = with_options(EVENT=event, PERIOD="100")
        counted = replace(with_options(STAT=event), name="only counting them")
        values = added([sampled, counted], 3, lambda profiler: run(command, profiler).numbers[0])
        report(f"Added to each hit of a {kind}, one in 100 sampled", "µs", values, {})


@figure
def rates() -> None:
    for hz in (97, 997, 20000):
        def paused(profiler: Profiler) -> float:
            return run([WORKLOAD, "pause"], profiler).numbers[0] / 1e4

        bare = Profiler(BARE.name, variables={"BARE": "timer", "BARE_HZ": str(hz)})
        values = added([with_options(FREQ=str(hz)), bare], 3, paused)
        report(f"Pauses at {hz:,} Hz", "% of the time", values, {})


@figure
def crowds() -> None:
    for count in (1, 100, 10000):
        values = least_added_ms([WORKLOAD, "crowd", str(count)], [SELFPROF, BARE_INHERITED, *peers()[:2]], 3)
        report(f"Added to a second of work in {count:,} thread{'s' * (count > 1)}", "ms", values, {})


@figure
def libraries() -> None:
    for number in range(1000):
        shutil.copy(BUILD / "bench/plugin.so", f"plugin{number}.so")
    for count in (100, 1000):
        values = least_added_ms([WORKLOAD, "libraries", str(count)], [SELFPROF, *peers()], 3)
        report(f"Added to a millisecond of work in each of {count:,} libraries", "ms", values, {})


@figure
def stacks() -> None:
    profiler = with_options(FREQ="20k", OUTPUT="many.folded")
    for seconds in (5, 50):
        command: list[str | Path] = [WORKLOAD, "branches", str(seconds)]
        megabytes = peak_mb(command, profiler)
        counts = {"": 0, "[lost]": 0, "[too many stacks]": 0}
        lines = Path("many.folded").read_text().splitlines()
        for line in lines:
            for mark in counts:
                counts[mark] += int(line.rsplit(" ", 1)[1]) * (mark in line)
        note(f"Memory for {len(lines):,} distinct stacks at 20 kHz, MB", megabytes)
        note("Of those samples, % `[lost]` or `[too many stacks]`", 100 * sum(counts.values()) / counts[""] - 100)
