"""The time to the likelihood that pythae reaches in a given time, with the same networks.

Every choice, on either side, is made on validation images.
"""

import copy
import math
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from workflow_lib.evaluation.timing import clock
from workflow_lib.methods import is_failure
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE

PEER_RATES, PEER_BATCH = (3e-4, 1e-3, 3e-3), 128
PARTS = 12  # of pythae's time: each rate gets one, and the best goes on
OUR_RATE, GROWTH = 0.006, 1.25  # our runs grow by this factor until one is good enough
VALIDATION, VALIDATION_DRAWS = 500, 10


class Lap(NamedTuple):
    """One side's result."""

    seconds: float  # of CPU time in its training steps
    model: VAE
    loss: float  # on the validation images
    images: int  # that it has seen


def negative_likelihood(model: VAE, x: Tensor, draws: int) -> float:
    """In nats. The draws come from the encoder, since a Hamiltonian flow moves them by 0.001."""
    model = copy.deepcopy(model)
    model.flow = None
    return -model.log_likelihood(x, draws, torch.Generator().manual_seed(0)).mean().item()


def peer_lap(name: str, fresh: Callable[[], VAE], x: Tensor, seconds: float) -> Lap:
    """pythae's best state within `seconds`. Finding its rate and scoring are not on its clock."""
    from workflow_lib.studies.speed.pythae_peer import Counterpart

    validation, x = _parted(x)
    epochs = (torch.randperm(len(x)).split(PEER_BATCH) for _ in count())
    batches = (rows for epoch in epochs for rows in epoch)

    def advance(peer: Counterpart, seen: int) -> Lap:
        end = clock() + seconds / PARTS
        try:
            while clock() < end:
                peer.step(x[rows := next(batches)])
                seen += len(rows)
        except (RuntimeError, ValueError):  # how pythae's models meet numbers that are not finite
            return Lap(seconds, peer.weights, math.inf, seen)
        model = peer.density_model()
        return Lap(seconds, model, negative_likelihood(model, validation, VALIDATION_DRAWS), seen)

    peers = [Counterpart(name, fresh(), rate=rate) for rate in PEER_RATES]
    best, peer = min(((advance(peer, 0), peer) for peer in peers), key=lambda pair: pair[0].loss)
    last = best
    for _ in range(PARTS - 1):
        last = advance(peer, last.images)
        best = min(best, last, key=lambda lap: lap.loss)
    return best._replace(images=last.images)


def our_lap(fresh: Callable[[], VAE], x: Tensor, seed: int, goal: Lap) -> Lap:
    """The shortest run that does as well as `goal`; its time is infinite if none that is quicker does.

    The schedule needs a run's length beforehand, so each length is a run of its own.
    """
    validation, x = _parted(x)
    images = goal.images / 12
    while True:
        model, epochs = fresh(), math.ceil(images / len(x))
        # An RHVAE's objective depends on the size of its batch.
        size = PEER_BATCH * (1 if model.settings.posterior == "riemannian" else 2)
        settings = TrainingSettings(epochs=epochs, batch_size=size, learning_rate=OUR_RATE)
        start, loss = clock(), math.inf
        try:
            train(model, x[: size * math.ceil(images / epochs / size)], settings, seed)
            seconds = clock() - start
            loss = negative_likelihood(model, validation, VALIDATION_DRAWS)
        except Exception as error:
            if not is_failure(error):
                raise
        if loss <= goal.loss or clock() - start > goal.seconds:
            return Lap(seconds if loss <= goal.loss else math.inf, model, loss, round(images))
        images = max(GROWTH * images, images + size)


def _parted(x: Tensor) -> tuple[Tensor, ...]:
    return x.tensor_split([min(VALIDATION, len(x) // 5)])
