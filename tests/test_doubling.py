import pytest
import torch
from torch.nn import functional

from workflow_lib.models.doubling import Doubling


@pytest.mark.parametrize("sizes", [(7,), (1, 6), (5, 8, 3), (4, 2, 6)])
def test_doubling_is_torch_s_transposed_convolution(sizes):
    layer = Doubling(3, 2, sizes).double()
    x = torch.randn(4, 3, *[(size + 1) // 2 for size in sizes]).double()
    convolve = getattr(functional, f"conv_transpose{len(sizes)}d")
    expected = convolve(x, layer.weight, layer.bias, 2, 1, [1 - size % 2 for size in sizes])
    torch.testing.assert_close(layer(x), expected)
    torch.testing.assert_close(layer.by_taps(x), expected)
