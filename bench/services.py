"""Figures for the command, the API and real servers."""

import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from measure import BARE, COMMAND, NONE, PERF, PYTHON, SELFPROF, WORKLOAD, Profiler
from measure import added, environment_of, medians, peak_mb, run, wall_ms, with_options
from table import figure, note, report


@figure
def recordings() -> None:
    if not shutil.which("perf"):
        return
    peaks = []
    # Of user code only: the kernel takes as long to list its symbols for either tool.
    recorder = replace(PERF, prefix=[word.replace("task-clock", "task-clock:u") for word in PERF.prefix])
    for rounds in ("400", "4000"):
        run([*PYTHON, rounds], recorder)
        peaks.append(peak_mb([COMMAND, "report", "perf.data", "-o", "/dev/null"], NONE))
    theirs = Path("perf.data").stat().st_size / 1e6
    values = {
        SELFPROF.name: wall_ms([COMMAND, "report", "perf.data"]),
        "perf script": wall_ms(["perf", "script", "--no-inline"]),
        "`cat`": wall_ms(["cat", "perf.data"]),
    }
    report(f"Folding a {theirs:.0f} MB perf.data of python3", "ms", values, {"perf script": 1 / 20})
    report("Memory for that", "MB", {SELFPROF.name: peaks[1], "for a tenth of it": peaks[0]}, {})

    values = {
        SELFPROF.name: wall_ms([COMMAND, "records", "--stats", "perf.data"]),
        "perf report --stats": wall_ms(["perf", "report", "--stats"]),
    }
    report("Counting its records", "ms", values, {})
    values = {
        SELFPROF.name: wall_ms([COMMAND, "records", "perf.data"]),
        "perf script -D": run(["perf", "script", "-D", "--no-inline"], quiet=True).wall_ms,
    }
    report("Printing them", "ms", values, {})

    run([*PYTHON, "4000"], with_options(OUTPUT="ours.data"))
    sizes = {SELFPROF.name: Path("ours.data").stat().st_size / 1e6, PERF.name: theirs}
    report("Size of a perf.data of the same run", "MB", sizes, {PERF.name: 1 / 20})


@figure
def commands() -> None:
    if not shutil.which("perf"):
        return
    report("`list`", "ms", {SELFPROF.name: wall_ms([COMMAND, "list"]), "perf list": wall_ms(["perf", "list"])}, {})
    note("`doctor`, ms", wall_ms([COMMAND, "doctor"]))
    note("`run` of a program that does nothing, ms", wall_ms([COMMAND, "run", "--", WORKLOAD, "nothing"]))


@figure
def labels() -> None:
    change, clock = run([WORKLOAD, "labels"], SELFPROF).numbers
    values = {SELFPROF.name: change, "`clock_gettime`": clock}
    report("A label change", "ns", values, {"`clock_gettime`": 2})


@figure
def calls() -> None:
    names = ("`selfprof_get_stats`", "`selfprof_stop` and `_start`", "`selfprof_dump`", "`selfprof_reset`")
    profiler = with_options(FREQ="10k")
    small, large = (run([WORKLOAD, "api", seconds], profiler).numbers for seconds in ("1", "10"))
    for name, after_small, after_large in zip(names, small, large):
        values = {SELFPROF.name: after_large / 1e3, "with a tenth of them": after_small / 1e3}
        report(f"{name}, with about 100,000 stacks", "ms", values, {})


@figure
def waiting() -> None:
    wall = with_options(EVENT="wall")
    share = {SELFPROF.name: run([WORKLOAD, "sleepers"], wall).numbers[0], "one core": 100.0}
    report("Wall profile of 1,000 sleeping threads", "% of a core", share, {"one core": 0.01})


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: Sequence[str], profiler: Profiler, port: int, stop: Sequence[str]) -> Iterator[None]:
    """The server has the first CPU, and its load the second."""
    whole = ["taskset", "-c", "0", *profiler.prefix, *command]
    with subprocess.Popen(whole, env=environment_of(profiler), stdout=subprocess.DEVNULL):
        try:
            for _ in range(200):
                time.sleep(0.05)
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
            time.sleep(0.2)  # a database listens before it is ready
            yield
        finally:
            subprocess.run(stop, check=False, capture_output=True)


def leaves(folded: str) -> dict[str, float]:
    """The percentage of each function at the end of the user part of a stack."""
    counts: dict[str, float] = {}
    for line in folded.splitlines():
        stack, count = line.rsplit(" ", 1)
        leaf = [f for f in stack.split(";") if not f.endswith(("_[k]", "_[i]", "[kernel]"))][-1]
        counts[leaf] = counts.get(leaf, 0) + float(count)
    return {leaf: 100 * count / sum(counts.values()) for leaf, count in counts.items()}


def compare_server(name: str, server: list[str], load: list[str], rate: str, stop: list[str], port: int) -> None:
    """The load prints its rate more than once. The last counts, when the server is past its start."""

    def throughput(profiler: Profiler) -> float:
        with serving(server, profiler, port, stop):
            output = subprocess.check_output(["taskset", "-c", "1", *load], text=True, stderr=subprocess.STDOUT)
        return float(re.findall(rate, output)[-1])

    ours = with_options(OUTPUT="server.folded")
    values = medians([ours, BARE, NONE], 7, throughput)
    plain = values.pop(NONE.name)
    kept = {profiler: 100 * value / plain for profiler, value in values.items()}
    report(f"{name}: throughput kept", "%", kept, {}, digits=4)

    throughput(PERF)
    theirs = leaves(subprocess.check_output([COMMAND, "report", "perf.data"], text=True))
    mine = leaves(Path("server.folded").read_text())
    hottest = sorted(theirs, key=theirs.__getitem__, reverse=True)[:10]
    gap = max(abs(theirs[leaf] - mine.get(leaf, 0)) for leaf in hottest)
    note(f"{name}: largest gap to perf's samples among its ten hottest functions, points", gap)


@figure
def servers() -> None:
    if not all(map(shutil.which, ("perf", "redis-server", "redis-benchmark", "nginx", "wrk"))):
        return
    port = free_port()
    client = ["-h", "127.0.0.1", "-p", str(port)]
    compare_server(
        "redis-server",
        ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
        ["redis-benchmark", *client, "-q", "-t", "set,incr", "-P", "16", "-r", "100000", "-n", "1000000"],
        r"([\d.]+) requests per second",
        ["redis-cli", *client, "shutdown"],
        port,
    )
    Path("nginx.conf").write_text(
        "daemon off; pid nginx.pid; worker_processes 2; error_log /dev/null; events {}\n"
        "http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;\n"
        "uwsgi_temp_path .; scgi_temp_path .;\n"
        f"server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}\n"
    )
    nginx = ["nginx", "-p", str(Path.cwd()), "-c", "nginx.conf", "-e", "/dev/null"]
    wrk = ["sh", "-c", f"for i in 1 2; do wrk -t1 -c32 -d1s http://127.0.0.1:{port}/; done"]
    compare_server("nginx", nginx, wrk, r"Requests/sec: +([\d.]+)", [*nginx, "-s", "stop"], port)


@figure
def postgres() -> None:
    tools = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not tools or not shutil.which("perf"):
        return
    os.chmod(".", 0o777)
    # It refuses to run as root.
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.getuid() == 0)
    subprocess.run([*user, f"{tools[-1]}/initdb", "-N", "-U", "bench", "data"], check=True, capture_output=True)
    port = free_port()
    server = [*user, f"{tools[-1]}/postgres", "-D", "data", "-F", "-k", "", "-h", "127.0.0.1", "-p", str(port)]
    server += ["-c", "log_min_messages=panic"]
    client = [f"{tools[-1]}/pgbench", "-h", "127.0.0.1", "-p", str(port), "-U", "bench"]
    stop = [*user, f"{tools[-1]}/pg_ctl", "-D", "data", "stop"]
    with serving(server, NONE, port, stop):
        subprocess.run([*client, "-i", "postgres"], check=True, capture_output=True)
    compare_server("PostgreSQL", server, [*client, "-nS", "-c4", "-T3", "-P1", "postgres"], r" s, ([\d.]+) tps", stop, port)
