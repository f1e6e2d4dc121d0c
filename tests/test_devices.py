"""What is particular to tensors. Each test runs on the CPU and, where there is one, on a GPU."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from support import assert_keeps_promise, decaying

import pcakit

torch = pytest.importorskip("torch")
ON_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=ON_GPU)])
def device(request):
    return torch.device(request.param)


@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("shape", [(2100, 600), (600, 2100)])
def test_low_precision_settings_change_nothing_and_are_left_alone(device, solver, shape):
    data, before = decaying(*shape, dtype=np.float32), torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device.type, torch.bfloat16):
            model = pcakit.fit(torch.tensor(data, device=device, requires_grad=True), 5, solver=solver)
            scores = model.transform(torch.tensor(data, device=device, requires_grad=True))
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision(before)
    assert_keeps_promise(model, data)
    assert (scores.device.type, scores.dtype, scores.requires_grad) == (device.type, torch.float32, False)
    assert_allclose(scores.cpu(), model.transform(data), atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(device, dtype):
    tensor = torch.tensor(decaying(500, 30), device=device).to(dtype)
    assert_keeps_promise(pcakit.fit(tensor, 5), tensor.float().cpu().numpy())


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "bool"])
def test_integers_are_exact(device, dtype, rng):
    data = rng.integers(-128, 128, (140_003, 5)).astype(dtype)
    data[:, 0], data[9:, 1] = 127, data[:, 1].min()
    assert_keeps_promise(pcakit.fit(torch.tensor(data, device=device), 4), data)


def test_host_data_go_through_the_device_and_the_model_comes_back(device, tmp_path):
    data = scipy.sparse.random_array((300, 20), density=0.3, rng=0)
    pcakit.fit(data, 3, device=device, limits=True).save(tmp_path / "m.npz")
    assert_keeps_promise(pcakit.load(tmp_path / "m.npz"), data.toarray())


def test_a_bad_cell_is_located(device):
    tensor = torch.tensor(decaying(20, 4), device=device)
    tensor[6, 2] = torch.nan
    with pytest.raises(pcakit.DataError, match="row 7, column 3"):
        pcakit.fit(tensor)
