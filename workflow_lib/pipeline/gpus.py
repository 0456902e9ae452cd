"""One card a job. Snakemake counts GPU jobs, but does not say which card each should use."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path
from urllib.parse import quote

OFFERED = "LATENTBENCH_CARDS"  # the variable that tells a job which cards to choose from


def find_cards() -> list[str]:
    """The cards that this run may use, as CUDA_VISIBLE_DEVICES names them."""
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True)
    if listing.returncode:  # the tool without a driver
        return []
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", listing.stdout)
    return [card for card in chosen.replace(",", " ").split() if card != "-1"]


def unusable() -> str | None:
    """Why PyTorch cannot use this machine's cards, and the cure; None if it can."""
    code = "import torch; print(torch.__version__); torch.ones(1, device='cuda').sum().item()"
    probe = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    if not probe.returncode:
        return None
    version = probe.stdout.strip()
    return (
        f"nvidia-smi lists a GPU, but torch {version} cannot use it, so this run uses the CPU's "
        "cores. PyPI's build needs driver 580 or later; for an older driver or card, install the "
        f"wheel torch=={version.partition('+')[0]}+cu126 as pytorch.org describes."
    )


@contextmanager
def own_card(cards: Sequence[str]) -> Iterator[None]:
    """Wait for one of `cards` that no job of this user holds, and make it the only one visible.

    The system frees the lock however the job ends. Without `cards` nothing changes.
    """
    if not cards:
        yield
        return
    folder = Path(tempfile.gettempdir(), f"latentbench-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    for tries, card in zip(count(1), cycle(cards)):
        with (folder / f"{quote(card, safe='')}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if tries == len(cards):
                    print("waiting for a GPU that another run holds", file=sys.stderr)
                time.sleep(0.2 if tries >= len(cards) else 0)
                continue
            os.environ["CUDA_VISIBLE_DEVICES"] = card
            yield
            return
