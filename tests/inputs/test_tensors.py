"""PyTorch tensors, and arrays on other devices."""

import warnings

import numpy as np
import pytest
from helpers import assert_same_results

import radc

VALUES = np.random.default_rng(0).integers(0, 100, (6, 90))


@pytest.mark.parametrize("dtype", ["uint8", "int64", "bfloat16", "float16", "float32"])
def test_tensor_results_match_ndarray(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(VALUES, dtype=getattr(torch, dtype), requires_grad="float" in dtype)
    assert_same_results(tensor, VALUES)
    assert_same_results(tensor.T, VALUES, axis=0)
    assert radc.complexity(list(tensor), axis=1, rng=0).value == radc.complexity(VALUES, axis=1, rng=0).value
    assert (
        radc.contraction_bound(tensor, tensor[0], axis=1, lipschitz=1, rng=0)
        > radc.complexity(VALUES, axis=1, rng=0).value
    )


def test_non_cpu_tensor_raises_type_error():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="move it to the CPU"):
        radc.complexity(torch.zeros((2, 2), device="meta"), axis=1)


def test_gpu_array_raises_type_error():
    class CudaArray:
        device = "cuda:0"

        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(TypeError, match=r"GPU.*cuda:0.*move it to the CPU"):
        radc.complexity(CudaArray(), axis=1)


LAYOUTS = {
    "coo": lambda torch, tensor: tensor.to_sparse(),
    "hybrid coo": lambda torch, tensor: tensor.to_sparse(1),
    "csr": lambda torch, tensor: tensor.to_sparse_csr(),
    "csc": lambda torch, tensor: tensor.to_sparse_csc(),
    "bsr": lambda torch, tensor: tensor.to_sparse_bsr((2, 3)),
    "mkldnn": lambda torch, tensor: tensor.to_mkldnn(),
    "jagged": lambda torch, tensor: torch.nested.nested_tensor(list(tensor), layout=torch.jagged),
    "nested": lambda torch, tensor: torch.nested.nested_tensor(list(tensor)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tensor_layouts_match_ndarray(layout):
    torch = pytest.importorskip("torch")
    values = VALUES * (np.arange(90) % 15 == 0) * (np.arange(6) != 2)[:, None]
    with warnings.catch_warnings(action="ignore"):  # PyTorch warns that some layouts are experimental
        tensor = LAYOUTS[layout](torch, torch.tensor(values, dtype=torch.float32))
    assert_same_results(tensor, values)


def test_ragged_tensor_raises_value_error():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match="not ragged"):
        radc.complexity(torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged), axis=1)


def test_masked_tensor_is_accepted_only_without_masked_entries():
    torch = pytest.importorskip("torch")
    valid_mask = torch.ones(VALUES.shape, dtype=torch.bool)
    with warnings.catch_warnings(action="ignore"):  # PyTorch warns that masked tensors are experimental
        assert_same_results(torch.masked.masked_tensor(torch.tensor(VALUES), valid_mask), VALUES)
        valid_mask[2, 7] = False
        with pytest.raises(ValueError, match=r"values\[2, 7\] is masked"):
            radc.complexity(torch.masked.masked_tensor(torch.tensor(VALUES), valid_mask), axis=1)
