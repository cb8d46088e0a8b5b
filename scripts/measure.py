"""Clocks and memory gauges that the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}


def seconds(function, *arguments, rounds=1):
    """Return the least wall time of several calls."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words):
    """Run `fewlabel` as a user would. Return its seconds, and the peak GiB of its largest process."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "fewlabel", *map(str, words)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | OFFLINE)
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors)
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def peak_growth(function, *arguments):
    """Return the GiB by which a call raises this process's memory at its peak. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = psutil.Process().memory_info().rss
    function(*arguments)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return (int(peak.split()[1]) * 1024 - before) / 2**30
