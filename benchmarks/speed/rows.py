"""A row of the table, and ways to measure one."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    interface: str
    case: str
    mbpot: str
    beside: str = ""
    peak: str = ""  # the share of the core's multiply-add peak


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The best of `runs`."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def fresh_python(code: str, **environment: str) -> tuple[float, float, str]:
    """The seconds, the peak memory in GB and the output of a process of its own."""
    start = time.perf_counter()
    command = [sys.executable, "-c", f"{code}\nprint(open('/proc/self/status').read())"]
    done = subprocess.run(
        command, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True
    )
    peak = int(done.stdout.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return time.perf_counter() - start, peak, done.stdout
