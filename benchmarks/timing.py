"""What the benchmarks share: alternating timings, peak memory, and Markdown tables."""

import os
import platform
import statistics
import subprocess
import sys
import time
import tracemalloc

import psutil
import threadpoolctl

#: BLAS threads spin for a while after their work, which would slow whoever is timed next.
PAUSE = 0.12
#: Quicker work is repeated until it has taken this long.
LEAST_SECONDS = 0.05
#: Slower work is timed only once.
SLOW_SECONDS = 4


def alternate(contenders, rounds, settle=lambda: None):
    """Each contender's median seconds and last result, after a round that is not timed.

    They take turns, and each round goes the other way, so that a slow spell or freed memory affects all alike.
    """
    seconds, results, slow = {name: [] for name in contenders}, {}, set()
    for number in range(-1, rounds):
        for name, work in list(contenders.items())[:: (-1) ** (number + 1)]:
            if name in slow:
                continue
            time.sleep(PAUSE * (number >= 0))
            settle()
            start, repeats = time.perf_counter(), 0
            while not repeats or (number >= 0 and time.perf_counter() - start < LEAST_SECONDS):
                results[name] = work()
                settle()
                repeats += 1
            if number >= 0:
                seconds[name].append((time.perf_counter() - start) / repeats)
                slow |= {name} if seconds[name][-1] > SLOW_SECONDS else set()
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def peak_allocated(work):
    """The most bytes that NumPy and Python held at once, beyond what they held before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def process(*arguments):
    """The seconds, peak resident bytes and output of a new Python process."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            try:
                peak = max(peak, child.memory_info().rss)
            except psutil.NoSuchProcess:
                break
            time.sleep(0.005)
        output = child.communicate()[0]
        if child.returncode:
            raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, peak, output


def variance_error(variances, exact):
    """The largest relative error, short of the components that a constant column leaves without variance."""
    count = min(len(variances), (exact > 1e-20 * exact[0]).sum())
    return float(abs(variances[:count] / exact[:count] - 1).max())


def keeps_promise(error, data):
    return error <= (1e-4 if data.dtype == "float32" else 1e-9)


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def header(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def describe_machine():
    blas = {
        f"{i['internal_api']} {i['version']} ({i.get('architecture')})"
        for i in threadpoolctl.threadpool_info()
        if i["user_api"] == "blas"
    }
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {', '.join(sorted(blas))}"
    )
