"""Figures for the command on large folded files."""

import os
import random
import shutil
from pathlib import Path

from measure import COMMAND, SELFPROF, run, wall_ms
from table import figure, report

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def make_stacks(chance: random.Random, count: int) -> list[str]:
    """A random call tree, with one stack for each node."""
    stacks = ["server;main"]
    while len(stacks) < count:
        stem = stacks[-1 - int(chance.random() ** 2 * len(stacks))]
        stacks.append(f"{stem};module{chance.randrange(50)}::function_{chance.randrange(2000)}")
    return stacks


def write_folded(path: Path, stacks: list[str], chance: random.Random) -> None:
    path.write_text("".join(f"{stack} {chance.randint(1, 99)}\n" for stack in sorted(stacks)))


@figure
def merging() -> None:
    chance = random.Random(1)
    stacks = make_stacks(chance, 200_000)
    files = [Path(f"host{i}.folded") for i in range(1000)]
    for path in files:
        write_folded(path, chance.sample(stacks, 2200), chance)
    os.sync()
    size = sum(path.stat().st_size for path in files) / 1e9
    values = {
        SELFPROF.name: wall_ms([COMMAND, "report", *files]) / 1e3,
        "for 100 of them": wall_ms([COMMAND, "report", *files[:100]]) / 1e3,
    }
    for path in files:
        path.unlink()
    report(f"Merging 1,000 folded files, {size:.1f} GB", "s", values, {"for 100 of them": 12})


@figure
def pages() -> None:
    chance = random.Random(2)
    stacks = make_stacks(chance, 220_000)
    for name in ("before", "after"):
        write_folded(Path(name), stacks, chance)
    size = f"{Path('after').stat().st_size / 1e6:.0f} MB"
    theirs = run(["perl", FLAMEGRAPH, "after"], quiet=True).wall_ms
    commands = {
        f"A page from {size} of folded stacks": ["report", "after", "-o", "page.html"],
        "`top` of them": ["top", "after"],
        "`diff` of two such files": ["diff", "before", "after"],
    }
    for title, arguments in commands.items():
        values = {SELFPROF.name: wall_ms([COMMAND, *arguments]), "flamegraph.pl": theirs}
        report(title, "ms", values, {"flamegraph.pl": 1 / 20})

    if shutil.which("chromium"):
        browser = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking", "--screenshot"]
        browser += ["--disable-component-update", "--no-first-run", *["--no-sandbox"] * (os.getuid() == 0)]
        empty = wall_ms([*browser, "about:blank"])
        opening = wall_ms([*browser, f"file://{Path.cwd()}/page.html"]) - empty
        report("Opening that page of 220,000 nodes", "ms", {SELFPROF.name: opening, "a second": 1000}, {"a second": 1})
