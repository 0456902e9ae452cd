"""How much of unseen samples' variance a generator reconstructs, beside PCA, and its health.

    python examples/generator_fit.py samples.npy 52 [components|convolutional|mlp] [d]

The file holds an array (samples, ...). So many random samples train, and the others are unseen.
"""

import sys
import time

import numpy as np
from sklearn.decomposition import PCA

from latentbench import models

SPLITS = 5
HIDDEN = {"components": (128, 128), "convolutional": (8, 16, 32, 32), "mlp": (32,)}


def main(file: str, count: str, network: str = "components", d: str = "10") -> None:
    samples = np.load(file).astype(np.float32)
    values = {"network": network, "hidden": HIDDEN[network], "latent_dim": int(d)}
    parts = models.ModelSettings.model_validate(values | {"likelihood": "fitted"})
    training = models.TrainingSettings(epochs=100, batch_size=16)
    for seed in range(SPLITS):
        x, unseen = np.split(np.random.default_rng(seed).permutation(samples), [int(count)])
        model, start = models.VAE(parts, x.shape[1:], seed), time.process_time()
        models.train(model, x, training, seed)
        seconds, flat = time.process_time() - start, unseen.reshape(len(unseen), -1)
        pca = PCA(int(d), svd_solver="full").fit(x.reshape(len(x), -1))
        ours = model.decode(model.codes(unseen)).detach().numpy().reshape(flat.shape)
        shares = [
            1 - np.square(rebuilt - flat).sum() / np.square(flat - pca.mean_).sum()
            for rebuilt in (ours, pca.inverse_transform(pca.transform(flat)))
        ]
        found = models.health(models.generate(model, x, 200, seed=seed), x, model=model)
        print(
            f"{seconds:.1f} s; variance {shares[0]:.3f}, PCA's {shares[1]:.3f} "
            f"({shares[0] / shares[1]:.0%}); spread {found.spread:.0%}, coverage "
            f"{found.coverage:.0%}, copies {found.copies:.0%}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
