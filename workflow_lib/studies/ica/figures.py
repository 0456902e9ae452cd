"""Figures of the ica study."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.data.mixtures import SIDE
from workflow_lib.linear.settings import ImageSettings
from workflow_lib.report.figures import COLOURS, Arrays, draw_vectors, name_rows, panels


def clouds(arrays: Arrays) -> Figure:
    figure, axes = panels(2, 3, 2.9, 2.5, sharex=True, sharey=True)
    titles = {"": "data", "PCA ": "resampled from PCA", "BG ": "resampled from BG-ICA"}
    for row, cloud in zip(axes, ("crossed", "Gaussian"), strict=True):
        for panel, (method, title) in zip(row, titles.items(), strict=True):
            panel.scatter(*arrays[f"{cloud} {method}points"].T, 3, [COLOURS[0]], linewidths=0)
            panel.set(title=title, aspect="equal", xlim=(-3.5, 3.5), ylim=(-2.8, 2.8))
        for method, label, colour in (("PCA", "PCA", "black"), ("BG", "BG-ICA", COLOURS[3])):
            for index, vector in enumerate(arrays[f"{cloud} {method} axes"]):
                name = None if index else label
                row[0].axline((0, 0), tuple(vector), color=colour, linewidth=1, label=name)
        row[0].set_ylabel(f"{cloud} cloud")
    axes[0, 0].legend(loc="lower right")
    return figure


def data_and_spectrum(arrays: Arrays, settings: ImageSettings) -> Figure:
    figure, ((left, right),) = panels(1, 2, 4.6, 2.6)
    n, noises = max(settings.sizes), settings.noises
    examples = np.array([arrays[f"examples {n} {noise}"] for noise in noises])
    draw_vectors(left, examples.reshape(len(noises), -1, SIDE, SIDE))
    name_rows(left, [f"σ = {noise:g}" for noise in noises])
    for noise in noises:
        shares = np.append(0, arrays[f"spectrum {n} {noise}"])
        right.plot(100 * shares, label=f"σ = {noise:g}")
    right.set(xlabel="principal components", ylabel="cumulative variance (%)")
    right.legend()
    return figure


def sources(arrays: Arrays, settings: ImageSettings) -> Figure:
    methods, noises = ["PCA", "FastICA", *settings.laws], settings.noises
    figure, (axes,) = panels(1, len(settings.sizes), 0.9 * len(noises), 0.43 * len(methods) + 1)
    for panel, n in zip(axes, settings.sizes, strict=True):
        images = [[arrays["truth"]] * len(noises)]
        images += [[arrays[f"{method} {n} {noise}"] for noise in noises] for method in methods]
        draw_vectors(panel, np.reshape(images, (len(images), -1, SIDE, SIDE)))
        centres = (2 * np.arange(len(noises)) + 1) * (SIDE + 2)
        panel.set_xticks(centres, [f"σ = {noise:g}" for noise in noises])
        panel.set_title(f"{n} images")
    name_rows(axes[0], ["truth", *methods])
    return figure


def scaling(lines: dict[str, pd.DataFrame]) -> Figure:
    figure, (axes,) = panels(1, len(lines), 3.6, 2.8, sharey=True)
    for panel, (name, seconds) in zip(axes, lines.items(), strict=True):
        for method in seconds:
            panel.loglog(seconds[method], "o-", label=method)
        sizes = seconds.index.to_numpy()
        panel.loglog(sizes, seconds["IFA"].iloc[0] * sizes / sizes[0], "k:", label="proportional")
        panel.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
        panel.set_xticks([], minor=True)
        panel.set_xlabel(name)
    axes[0].set_ylabel("CPU seconds for a fit")
    axes[0].legend()
    return figure
