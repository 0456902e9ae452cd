"""What jobs have needed, as a guide to what they will: for schedulers, and for the time left.

Records are kept by the kind of run, then by rule and label without the seed. Those of the stock
configs ship in usage.json; every run adds its own to results/benchmarks/usage.json.
"""

import csv
import hashlib
import json
import math
import re
import resource
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from workflow_lib.pipeline.config import Config
from workflow_lib.pipeline.jobs import RESULTS, PlannedJob, label_of

BENCHMARKS = Path(RESULTS, "benchmarks")
SHIPPED, LOCAL = Path(__file__).with_name("usage.json"), BENCHMARKS / "usage.json"
OWN = ".usage.json"  # in a job's folder
START = 0.1  # seconds that Snakemake spends on a job
SEED = "-?(seed|repeat)[0-9]+|-s[0-9]+(?![^-])"  # in a job's label
# Margins on a record, since the next machine may be slower and the next seed less kind.
TIME_MARGIN, LEAST_MINUTES, MEMORY_MARGIN, SPARE_MB = 4, 5, 1.5, 300


class Record(NamedTuple):
    seconds: float  # of CPU time, which other programs on the machine do not stretch
    peak_mb: float


def measure_self(folder: Path) -> None:
    """Note this process's CPU time and peak memory, which Snakemake's samples miss."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    own = {
        "cpu_time": time.process_time(),
        "max_rss": peak / 2 ** (20 if sys.platform == "darwin" else 10),
    }
    (folder / OWN).write_text(json.dumps(own), encoding="utf-8")


def _read(path: Path) -> dict[str, dict[str, Record]]:
    kinds = json.loads(path.read_bytes()) if path.exists() else {}
    return {kind: {k: Record(*v) for k, v in found.items()} for kind, found in kinds.items()}


def _key(job: PlannedJob) -> str:
    return f"{job.rule}/{re.sub(SEED, '', label_of(Path(job.folder)))}"


class Usage:
    """The records that apply to runs of one config."""

    def __init__(self, config: Config, gpu: bool) -> None:
        stock = f"{config.scale} {'gpu' if gpu else 'cpu'}"
        changes = config.model_dump_json(
            include={"datasets", "methods", "settings"}, exclude_defaults=True
        )
        self.kind = stock + f" {hashlib.md5(changes.encode()).hexdigest()[:8]}" * (changes != "{}")
        shipped, local = _read(SHIPPED), _read(LOCAL)
        self.records = shipped.get(self.kind, {}) | (own := local.get(self.kind, {}))
        theirs, ours = shipped.get(stock, {}), local.get(stock, {})
        ratios = [ours[key].seconds / theirs[key].seconds for key in theirs.keys() & ours.keys()]
        slower = median(ratios or [1])
        self._seconds = {key: slower * record.seconds for key, record in theirs.items()}
        self._seconds |= {key: record.seconds for key, record in (ours | own).items()}

    def mem_mb(self, job: PlannedJob) -> int | None:
        record = self.records.get(_key(job))
        return math.ceil(MEMORY_MARGIN * record.peak_mb) + SPARE_MB if record else None

    def runtime(self, job: PlannedJob) -> int | None:
        """In minutes."""
        record = self.records.get(_key(job))
        return max(LEAST_MINUTES, math.ceil(TIME_MARGIN * record.seconds / 60)) if record else None

    def seconds(self, job: PlannedJob) -> float | None:
        """The time to expect here: of this job at this scale, or else of its rule's jobs."""
        if _key(job) in self._seconds:
            return self._seconds[_key(job)]
        alike = [s for key, s in self._seconds.items() if key.startswith(f"{job.rule}/")]
        return mean(alike) if alike else None

    def add(self, jobs: Iterable[PlannedJob]) -> None:
        """Put the jobs' own measurements into their benchmark files, and keep these as records."""
        found: dict[str, list[Record]] = {}
        for job in jobs:
            own = Path(job.folder, OWN)
            benchmark = BENCHMARKS / job.rule / f"{own.parent.name}.tsv"
            if not (own.exists() and benchmark.exists()):
                continue
            *_, row = csv.DictReader(benchmark.read_text().splitlines(), delimiter="\t")
            row = dict.fromkeys(row, "NA") | {key: row[key] for key in ("s", "h:m:s")}
            row |= {key: f"{value:.2f}" for key, value in json.loads(own.read_bytes()).items()}
            benchmark.write_text("".join("\t".join(line) + "\n" for line in (row, row.values())))
            found.setdefault(_key(job), []).append(
                Record(START + float(row["cpu_time"]), float(row["max_rss"]))
            )
        kinds = _read(LOCAL)
        kinds.setdefault(self.kind, {}).update(
            (key, Record(round(max(seconds), 1), round(max(peaks))))
            for key, (seconds, peaks) in ((k, zip(*v, strict=True)) for k, v in found.items())
        )
        LOCAL.parent.mkdir(parents=True, exist_ok=True)
        (partial := LOCAL.with_suffix(".partial")).write_text(json.dumps(kinds), encoding="utf-8")
        partial.replace(LOCAL)
