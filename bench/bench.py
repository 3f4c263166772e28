"""Measures selfprof beside its peers, and prints the table of docs/performance.md.

Arguments pick figures by name. ASYNC_PROFILER may give the path of libasyncProfiler.so.
"""

import importlib
import os
import sys
import tempfile

from measure import ASYNC
from table import FIGURES, missed


def main() -> int:
    for module in ("library", "services", "files", "scale"):
        importlib.import_module(module)
    print("| Figure | selfprof | Beside it | Ratio and target |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for function in FIGURES:
            if not sys.argv[1:] or function.__name__ in sys.argv[1:]:
                function()
    if not ASYNC.preload:
        print("\nasync-profiler was left out: set ASYNC_PROFILER to the path of its library.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
