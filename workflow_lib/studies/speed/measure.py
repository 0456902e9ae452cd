"""Times one feature in this process: first as a job meets it, then warm, in turn with its peers."""

import math
import re
import tempfile
import threading
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.studies.speed.cases import Build, Case, Clocked, Inputs, Peer
from workflow_lib.studies.speed.catalogue import FEATURES

STATUS = Path("/proc/self/status")
SAMPLING = 0.005  # seconds between readings of the memory
LONG = 4.0  # seconds; a shorter call is repeated, since late imports may be much of its time


def builder(name: str) -> Build:
    """Only the feature's own area is imported, since imports count in a job's time."""
    match FEATURES[name].area:
        case "linear":
            from workflow_lib.studies.speed.features.linear import CASES
        case "models":
            from workflow_lib.studies.speed.features.models import CASES
        case "geometry":
            from workflow_lib.studies.speed.features.geometry import CASES
        case "classifiers":
            from workflow_lib.studies.speed.features.classifiers import CASES
        case "clusters":
            from workflow_lib.studies.speed.features.clusters import CASES
        case "scans":
            from workflow_lib.studies.speed.features.scans import CASES
        case "tables":
            from workflow_lib.studies.speed.features.tables import CASES
        case "workflow":
            from workflow_lib.studies.speed.features.workflow import CASES
    return CASES[name]


def private_mb() -> float:
    """Resident memory that no file backs; NaN except on Linux."""
    found = STATUS.exists() and re.search(r"RssAnon:\s*(\d+)", STATUS.read_text())
    return 1024e-6 * int(found[1]) if found else math.nan


def clocked(call: Callable[[], Any]) -> Clocked:
    start = time.process_time()
    result = call()
    return result if isinstance(result, Clocked) else Clocked(time.process_time() - start, result)


def watched(call: Callable[[], Any]) -> Clocked:
    """Likewise, with the peak of private memory. The watcher's own time does not count."""
    done, readings, spent = threading.Event(), [private_mb()], []

    def watch() -> None:
        while not done.wait(SAMPLING):
            readings.append(private_mb())
        spent.append(time.thread_time())

    (watcher := threading.Thread(target=watch)).start()
    try:
        result = clocked(call)
        readings.append(private_mb())
    finally:
        done.set()
        watcher.join()
    if result.peak_mb is not None:
        return result
    return Clocked(result.seconds - spent[0], result.value, max(readings))


def race(calls: dict[str, Peer], turns: int, earlier: dict[str, Clocked]) -> dict[str, Clocked]:
    """Each call's quickest turn, `earlier` ones included. Turns make a busy machine slow all alike."""
    runs = {name: [earlier[name]] if name in earlier else [] for name in calls}
    for _ in range(turns):
        for name, own in runs.items():
            if len(own) < turns and min((run.seconds for run in own), default=0) < LONG:
                own.append(clocked(calls[name].call))
    return {name: min(own, key=lambda run: run.seconds) for name, own in runs.items()}


def measure(name: str, folder: Path, sizes: list[int], turns: int, seed: int) -> Rows:
    """The rows of a feature at the usual size, which is the first of `sizes`, and at the others."""
    build = builder(name)
    start_up = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        cases: list[Case] = []
        firsts = []
        for size in sizes:  # before any peer is imported, which would add to the memory
            cases.append(build(Inputs(folder, Path(tempfile.mkdtemp(dir=scratch)), size, seed)))
            firsts.append(watched(cases[-1].ours))
        rows, overhead = Rows({"dataset": name, "seed": seed}), math.nan
        for size, case, first in zip(sizes, cases, firsts, strict=True):
            usual = size == sizes[0]
            calls = {OURS: Peer(case.ours)} | _installed(case, rows)
            best = race(calls, turns, {}) if usual else race(calls, 1, {OURS: first})
            if usual and FEATURES[name].area != "workflow":
                overhead = start_up + first.seconds - best[OURS].seconds
            for method, run in best.items():
                share = calls[method].share
                measures = {"seconds": run.seconds / share, "share timed": share}
                if method == OURS:
                    measures |= {"as a job": run.seconds + overhead, "peak MB": first.peak_mb or 0}
                if method == OURS or (usual and run.value is not None):
                    measures["error"] = case.error(run.value)
                rows.add(method, measures, size=size)
    return rows


def _installed(case: Case, rows: Rows) -> dict[str, Peer]:
    """The peers that can run, already imported; each of the others is a `not run` row."""
    peers = {}
    for method, peer in case.peers.items():
        if peer.needs and not find_spec(peer.needs.partition(".")[0]):
            rows.fail(method, "not installed")
            continue
        peers[method] = peer
        if peer.needs:
            import_module(peer.needs)
    return peers
