"""The metric paper's simulated surfaces in three dimensions (section 6.2, App. E.3)."""

import numpy as np

from workflow_lib.data.splits import Samples
from workflow_lib.data.surface_settings import Surface, SurfaceSettings


def simulate(surface: Surface, settings: SurfaceSettings, rng: np.random.Generator) -> Samples:
    """[z − π, sin(z₁) / 4] + noise for uniform z in [0, 2π]², with label 0; a ball's have label 1."""
    # A hole covers under π/4 of the square, so ten times the points always leave enough.
    plane = rng.uniform(-np.pi, np.pi, (10 * settings.points, 2))
    if surface == "hole":
        plane = plane[np.hypot(*plane.T) >= settings.hole_radius]
    plane = plane[: settings.points]
    sheet = np.column_stack([plane, 0.25 * np.sin(plane[:, 0] + np.pi)])
    sheet += rng.normal(0, settings.noise, sheet.shape)
    ball = rng.normal(size=(round(settings.ball_share * len(sheet)) * (surface == "ball"), 3))
    radii = settings.ball_radius * np.cbrt(rng.random(len(ball)))
    ball *= (radii / np.linalg.norm(ball, axis=1))[:, None]
    labels = np.repeat([0, 1], [len(sheet), len(ball)])
    return Samples(np.concatenate([sheet, ball]).astype(np.float32), labels)
