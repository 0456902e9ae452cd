"""N4 and affine registration on a known affine, beside antspyx."""

import numpy as np
from scipy import ndimage

from workflow_lib.evaluation.registration_timing import _antspyx, _ours, displaced
from workflow_lib.mri.affine_fit import Target, positions
from workflow_lib.mri.images import Volume, default_template, load_image, write_nifti
from workflow_lib.studies.speed.cases import Build, Case, Clocked, Inputs, Peer

PEER_VOXELS = 2 * 10**6  # beyond which antspyx takes minutes; `registration_timing` times that


def preprocessing(inputs: Inputs) -> Case:
    """The template, on a grid of the given size, is moved and then registered to itself."""
    image = load_image(default_template())
    head, target = Volume.of(image), Target.of(image)
    spacing = (head.data.size / inputs.size) ** (1 / 3)
    shape = [round(side / spacing) for side in head.data.shape]
    data = ndimage.affine_transform(head.data, [spacing] * 3, output_shape=shape, order=1)
    template = Volume(data, head.affine @ np.diag([spacing] * 3 + [1]))
    scan, truth = displaced(template, inputs.seed)
    files = inputs.scratch / "scan.nii", inputs.scratch / "template.nii"
    for path, volume in zip(files, (scan, template), strict=True):
        write_nifti(path, volume.data, volume.affine)
    points = positions(target.volume, target.brain)[::100]

    peers = {"antspyx": Peer(lambda: Clocked(*_antspyx(*files, points[:, :3])), needs="ants")}
    return Case(
        lambda: _ours(*files, points[:, :3])[1],
        peers if inputs.size <= PEER_VOXELS else {},
        lambda found: np.linalg.norm(found - points @ truth[:3].T, axis=1).mean(),
    )


CASES: dict[str, Build] = {"scan preprocessing": preprocessing}
