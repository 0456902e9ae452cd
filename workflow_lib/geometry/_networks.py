"""Closed-form derivatives of the two kinds of network in the paper's metrics."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.geometry._batches import chunked
from workflow_lib.geometry._derivatives import Jet, Linear, outer

# Kernel exponents stop here: smaller values become denormal numbers, which stall a CPU.
EXPONENT_FLOOR = -50.0
CACHE_SHARE = 4  # chunks this much smaller than usual keep a network's tangents in the L2 cache
BLOCK = 64  # oneDNN compiles a kernel for each shape, so it gets only multiples of these rows


class _Product:
    """x ↦ x `matrix`. On a CPU, oneDNN's float32 convolution is up to twice as fast as MKL's product."""

    def __init__(self, matrix: Tensor) -> None:
        self.matrix, self._kernel = matrix, None
        suits = matrix.is_cpu and matrix.dtype == torch.float32 and min(matrix.shape) >= BLOCK
        if suits and torch.backends.mkldnn.is_available():
            self._kernel = matrix.T[:, :, None, None].contiguous(memory_format=torch.channels_last)

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.shape[:-1].numel()
        if self._kernel is None or rows < 3 * BLOCK or x.requires_grad:
            return x @ self.matrix
        flat = x.reshape(rows, -1)
        if rows % BLOCK:
            flat = functional.pad(flat, (0, 0, 0, -rows % BLOCK))
        image = flat[None, :, None].permute(0, 3, 1, 2)
        result = torch.mkldnn_convolution(image, self._kernel, None, (0, 0), (1, 1), (1, 1), 1)
        return result[0, :, :rows, 0].T.unflatten(0, x.shape[:-1])


class TanhNetwork:
    """Linear layers (weight, bias) with tanh between them; at least two.

    Stored as the equal sigmoid network, tanh a = 2 sigmoid(2a) − 1, which is faster to run.
    """

    def __init__(self, layers: Sequence[tuple[Tensor, Tensor]]) -> None:
        self.layers = []
        for index, (weight, bias) in enumerate(layers):
            weight, bias = weight.detach(), bias.detach()
            if index > 0:
                weight, bias = 2 * weight, bias - weight.sum(1)
            if index < len(layers) - 1:
                weight, bias = 2 * weight, 2 * bias
            self.layers.append((weight.T.contiguous(), bias))
        first, second = self.layers[0][0].T, self.layers[1][0]
        self._first_outer = outer(first, first).flatten(1)  # (width, d²)
        self._first_tangent = _Product(outer(first, second).flatten(1))  # (width, d × next width)
        self._forth = [_Product(weight) for weight, _ in self.layers]
        self._back = [_Product(weight.T) for weight, _ in self.layers]

    def __call__(self, points: Tensor) -> Tensor:
        return self.forward(points)[0]

    def forward(self, points: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output (..., D) and each hidden layer's activations."""
        hidden = [points]
        for product, (_, bias) in zip(self._forth, self.layers[:-1], strict=False):
            hidden.append(product(hidden[-1]).add_(bias).sigmoid_())
        return self._forth[-1](hidden[-1]).add_(self.layers[-1][1]), hidden[1:]

    def _tangents(self, slopes: list[Tensor], depth: int) -> list[Tensor]:
        """Jacobians (n, d, width) of the outputs of linear layers 1 to `depth` − 1."""
        shape = (len(self.layers[0][0]), -1)
        tangents = [self._first_tangent(slopes[0]).unflatten(1, shape)]
        for slope, product in zip(slopes[1:], self._forth[2:depth], strict=False):
            tangents.append(product(tangents[-1] * slope[:, None]))
        return tangents

    def _backward(self, slopes: list[Tensor], pull: Tensor) -> list[Tensor]:
        """Gradients at each hidden layer's input, from `pull` at the last one's output."""
        pulls = [pull * slopes[-1]]
        for slope, product in zip(slopes[-2::-1], self._back[-2:0:-1], strict=True):
            pulls.insert(0, product(pulls[0]).mul_(slope))
        return pulls

    def _hessian(self, hidden: list[Tensor], pulls: list[Tensor], tangents: list[Tensor]) -> Tensor:
        """Σ over layers of Tᵀ diag(pull × (1 − 2y)) T, since σ″ = σ′ (1 − 2σ)."""
        bends = [torch.addcmul(p, p, y, value=-2) for p, y in zip(pulls, hidden, strict=True)]
        d = tangents[0].shape[1]
        hessian = (bends[0] @ self._first_outer).view(-1, d, d)
        for bend, tangent in zip(bends[1:], tangents, strict=False):
            hessian.baddbmm_(tangent * bend[:, None], tangent.mT)
        return hessian

    def scalar_derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        """For a single output: value (n,), gradient (n, d) and, for order 2, Hessian (n, d, d)."""
        cost = CACHE_SHARE * len(self._first_tangent.matrix) * (2 + points.shape[1] * (order - 1))
        return list(chunked(lambda part: self._scalar_derivatives(part, order), cost, points))

    def _scalar_derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        value, hidden = self.forward(points)
        slopes = [torch.addcmul(y, y, y, value=-1) for y in hidden]
        pulls = self._backward(slopes, self.layers[-1][0].T)
        derivatives = [value[:, 0], pulls[0] @ self.layers[0][0].T]
        if order == 2:
            derivatives.append(self._hessian(hidden, pulls, self._tangents(slopes, len(hidden))))
        return derivatives

    def linearised(self, points: Tensor) -> Linear:
        value, hidden = self.forward(points)
        slopes = [torch.addcmul(y, y, y, value=-1) for y in hidden]
        return value, lambda r: self._back[0](self._backward(slopes, self._back[-1](r))[0])

    def jet(self, points: Tensor) -> Jet:
        value, hidden = self.forward(points)
        slopes = [torch.addcmul(y, y, y, value=-1) for y in hidden]
        tangents = self._tangents(slopes, len(self.layers))

        def curvature(weights: Tensor) -> Tensor:
            pulls = self._backward(slopes, self._back[-1](weights))
            return self._hessian(hidden, pulls, tangents)

        def along(directions: Tensor) -> Tensor:
            rates = [
                directions @ self.layers[0][0],
                *((directions[:, None] @ t)[:, 0] for t in tangents),
            ]
            second = torch.zeros_like(rates[0])
            for y, slope, rate, (weight, _) in zip(
                hidden, slopes, rates, self.layers[1:], strict=False
            ):
                second = (slope * (second + (1 - 2 * y) * rate * rate)) @ weight
            return second

        return Jet(value, tangents[-1], curvature, along)


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    """‖z − c‖²: (..., d) and (k, d) -> (..., k). Unlike `cdist`, twice differentiable."""
    middle = centres.mean(0)  # centring limits cancellation
    points, centres = points - middle, centres - middle
    return points @ (-2 * centres.T) + centres.square().sum(1) + points.square().sum(-1, True)


class GaussianMixture:
    """The log-density of isotropic Gaussians: `centres` (K, d), `variances` and `shares` (K,)."""

    def __init__(self, centres: Tensor, variances: Tensor, shares: Tensor) -> None:
        self.centres, self.variances, self.shares = centres, variances, shares
        self._peaks = shares.log() - centres.shape[1] / 2 * (2 * math.pi * variances).log()

    def _terms(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The log-density (...), and each Gaussian's share of the density (..., K)."""
        squares = squared_distances(points, self.centres.to(points))
        exponents = self._peaks.to(points) - squares / (2 * self.variances.to(points))
        top = exponents.detach().amax(-1, keepdim=True)
        terms = (exponents - top).clamp(min=EXPONENT_FLOOR).exp()
        total = terms.sum(-1, keepdim=True)
        return (top + total.log())[..., 0], terms / total

    def __call__(self, points: Tensor) -> Tensor:
        return self._terms(points)[0]

    def derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        """Value (n,), gradient (n, d) and, for order 2, Hessian (n, d, d)."""
        (value, shares), variances = self._terms(points), self.variances.to(points)
        rates = (self.centres.T.contiguous().to(points) - points[..., None]) / variances
        weighted = rates * shares[:, None]
        gradient = weighted.sum(-1)
        if order == 1:
            return [value, gradient]
        hessian = weighted @ rates.mT - outer(gradient, gradient)
        hessian.diagonal(dim1=1, dim2=2).sub_((shares @ variances.reciprocal())[:, None])
        return [value, gradient, hessian]


class RBFDeviation:
    """σ(z) = (W φ(z) + ζ)^(−1/2), with φₖ = exp(−½ λₖ ‖z − cₖ‖²) (metric paper, Eq. 16).

    `centres` is (K, d), `bandwidths` holds λ (K,), `weights` is W (D, K) and `floor` is ζ.
    """

    def __init__(self, centres: Tensor, bandwidths: Tensor, weights: Tensor, floor: float) -> None:
        self.centres, self.bandwidths, self.weights, self.floor = (
            centres,
            bandwidths,
            weights,
            floor,
        )

    def kernels(self, points: Tensor) -> Tensor:
        """φ: (..., d) -> (..., K)."""
        exponent = -0.5 * self.bandwidths * squared_distances(points, self.centres)
        return exponent.clamp(min=EXPONENT_FLOOR).exp()

    def __call__(self, points: Tensor) -> Tensor:
        return (self.kernels(points) @ self.weights.T + self.floor).rsqrt()

    def linearised(self, points: Tensor) -> Linear:
        kernels = self.kernels(points)
        deviation = (kernels @ self.weights.T).add_(self.floor).rsqrt_()

        def pull(weights: Tensor) -> Tensor:
            shares = (
                ((weights * deviation.pow(3)) @ self.weights).mul_(kernels).mul_(self.bandwidths)
            )
            return 0.5 * (shares.sum(-1, True) * points - shares @ self.centres)

        return deviation, pull

    def jet(self, points: Tensor) -> Jet:
        gaps = self.centres.T.contiguous() - points[..., None]  # (n, d, K)
        rates = gaps * self.bandwidths  # ∇ log φ
        kernels = (gaps * rates).sum(1).mul_(-0.5).clamp_(min=EXPONENT_FLOOR).exp_()
        precision = (kernels @ self.weights.T).add_(self.floor)
        deviation = precision.rsqrt()
        slope = (deviation / precision).mul_(-0.5)  # dσ/dξ
        jacobian = ((rates * kernels[:, None]) @ self.weights.T).mul_(slope[:, None])

        def curvature(weights: Tensor) -> Tensor:
            pull = ((weights * slope) @ self.weights).mul_(kernels)
            hessian = (rates * pull[:, None]) @ rates.mT
            hessian.diagonal(dim1=1, dim2=2).sub_((pull @ self.bandwidths)[:, None])
            return hessian.baddbmm_(jacobian * (3 * weights / deviation)[:, None], jacobian.mT)

        def along(directions: Tensor) -> Tensor:
            rate, first = ((directions[:, None] @ t)[:, 0] for t in (rates, jacobian))
            second = kernels * (rate * rate - self.bandwidths * directions.square().sum(1, True))
            return slope * (second @ self.weights.T) + 3 * first * first / deviation

        return Jet(deviation, jacobian, curvature, along)
