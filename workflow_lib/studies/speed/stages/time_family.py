"""Time a training step of each named model, beside pythae's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.samplers import subset
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.vae import VAE
from workflow_lib.runtime import progress
from workflow_lib.settings import Context
from workflow_lib.studies.speed.step_timing import add_times, find_peer, our_step


def main(
    out: Path,
    data: Path,
    context: Context,
    models: dict[str, ModelSettings],
    batch_size: int,
    steps: int,
) -> None:
    torch.set_num_threads(1)
    rows, seed = Rows(context), int(context["seed"])
    peer = find_peer(rows)
    torch.manual_seed(seed)
    x = subset(torch.from_numpy(Splits.load(data).train.x), batch_size, seed)
    x = x.round()  # pythae's HVAE takes only binary images
    for name, settings in progress(models.items(), "models"):
        model = VAE(settings, x.shape[1:], seed)
        calls: dict[str, Callable[[], object]] = {"latentbench": our_step([model], x)}
        if peer and peer.exists(kind := name.partition(",")[0]):
            for method, fused in (("pythae, fused Adam", True), ("pythae", None)):
                calls[method] = partial(peer(kind, model, fused).step, x)
        add_times(rows, calls, steps, model=name)
    rows.save(out)
