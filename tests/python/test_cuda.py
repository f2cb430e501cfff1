"""GPU arrays through DLPack. The arrays here are NumPy's, moved to device memory by hand."""

import ctypes
import functools
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import cuelbo
from cuelbo import _context

GPU = cuelbo.devices()[1]
pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(
        not GPU.usable and not os.environ.get("CUELBO_REQUIRE_GPU"), reason=GPU.detail
    ),
]
DLPACK_CUDA, COPY_ANY = 2, 4


@functools.cache
def runtime() -> ctypes.CDLL:
    """The one that cuelbo has loaded."""
    maps = Path("/proc/self/maps").read_text().split()
    return ctypes.CDLL(next(word for word in maps if "libcudart" in word))


class Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32),
        ("number", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


def tensor_in(capsule: object) -> Tensor:
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return Tensor.from_address(
        unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    )


def copy(target: int | None, source: int | None, like: Any) -> None:
    size = ctypes.c_size_t(like.nbytes)
    assert (
        runtime().cudaMemcpy(ctypes.c_void_p(target), ctypes.c_void_p(source), size, COPY_ANY) == 0
    )


class GpuArray:
    """It cannot be copied to the host, so a result shows that it was read in place."""

    def __init__(self, values: Any) -> None:
        self.shaped = np.zeros_like(values)
        self.memory = ctypes.c_void_p()
        assert runtime().cudaMalloc(ctypes.byref(self.memory), ctypes.c_size_t(values.nbytes)) == 0
        copy(self.memory.value, values.ctypes.data, values)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, 0

    def __dlpack__(self, *, stream: int) -> object:
        assert stream != 0
        capsule = self.shaped.__dlpack__()
        tensor = tensor_in(capsule)
        tensor.data, tensor.device = self.memory.value, DLPACK_CUDA
        return capsule


def test_log_weights_are_read_in_place() -> None:
    values = np.random.default_rng(0).normal(0, 0.3, 2048)
    summary = cuelbo.weights(GpuArray(values))
    assert summary.log_evidence.value == pytest.approx(np.log(np.exp(values).mean()), abs=1e-12)
    with pytest.raises(cuelbo.InputError, match="float64"):
        cuelbo.weights(GpuArray(values.astype(np.float32)))


def fetch(view: Any, kind: type = float) -> Any:
    assert view.__dlpack_device__() == (DLPACK_CUDA, 0)
    capsule = view.__dlpack__()
    tensor = tensor_in(capsule)
    values: Any = np.empty(tensor.shape[: tensor.rank], kind)
    copy(values.ctypes.data, tensor.data, values)
    return values


def test_a_callback_of_many_data_sets_works_on_gpu_arrays() -> None:
    def log_density(z: Any, sets: Any) -> GpuArray:
        return GpuArray(-((fetch(z)[:, 0] / (1 + fetch(sets, np.int64))) ** 2) / 2)

    models = cuelbo.Model.list_from_callback(log_density, 1, 33, memory="device")
    for i, own in enumerate(cuelbo.sweep(models, target_error=0.02, device="cuda").models):
        truth = math.log(2 * math.pi) / 2 + math.log(1 + i)
        assert abs(own.log_evidence.value - truth) < 4 * own.log_evidence.se


def test_a_callback_gets_and_gives_gpu_arrays() -> None:
    def value_and_gradient(view: Any) -> tuple[GpuArray, GpuArray]:
        z = fetch(view)
        return GpuArray(-(z**2).sum(1) / 2), GpuArray(-z)

    model = cuelbo.Model.from_callback(
        lambda z: value_and_gradient(z)[0],
        2,
        value_and_gradient=value_and_gradient,
        memory="device",
    )
    q = cuelbo.Approximation.mean_field([0, 0], [1, 1])
    e = cuelbo.estimate(model, q=q, samples=64, gradient="stl", device="cuda")
    assert e.value == pytest.approx(math.log(2 * math.pi), abs=1e-12)
    assert e.gradient == pytest.approx(0, abs=1e-12)


def test_both_devices_give_one_estimate(pima: Path, small: str, pima_fit: cuelbo.Fit) -> None:
    cpu = cuelbo.estimate(pima, small, q=pima_fit, samples=256, device="cpu")
    gpu = cuelbo.estimate(pima, small, q=pima_fit, samples=256, device="cuda")
    assert gpu.gradient == pytest.approx(cpu.gradient, abs=1e-9)


def normal_mean(sd: float) -> cuelbo.Model:
    builder = cuelbo.traced.Builder("mean")
    builder.prior(builder.real("mean"), cuelbo.traced.normal(0, sd))
    return builder.build()


def test_calls_keep_their_context_and_compiled_models() -> None:
    q = cuelbo.Approximation.mean_field([0], [2])

    def run(_: object = None) -> tuple[float, str | None]:
        e = cuelbo.estimate(normal_mean(2), q=q, samples=64, device="cuda")
        return round(e.value, 12), e.device

    def idle() -> list[cuelbo.Context]:
        return [own for key, kept in _context._idle.items() if "cuda" in key for own in kept]

    assert run() == (0, "cuda")
    kept = idle()
    assert run() == (0, "cuda")
    assert idle() == kept
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(run, range(6))) == {(0, "cuda")}


def test_a_forked_worker_runs_on_the_cpu_and_is_told_why_not_on_the_gpu(
    pima: Path, small: str
) -> None:
    script = f"""if True:
        import multiprocessing, cuelbo
        model = cuelbo.Model.from_call({str(pima)!r}, {small!r})
        q = cuelbo.fit(model).q
        def work(device):
            try:
                return cuelbo.estimate(model, q=q, samples=64, device=device).device
            except cuelbo.Error as error:
                return "spawn" in str(error)
        def in_child(device):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply(work, [device])
        print(in_child("cuda"), work("cuda"), in_child("auto"), in_child("cuda"), work("cuda"))
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert printed.split() == ["cuda", "cuda", "cpu", "True", "cuda"]
