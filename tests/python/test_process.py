"""Threads, Ctrl-C and fork. Each runs in an interpreter of its own, so that a hang is a failure."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import multiprocessing, os, signal, sys, threading, time
import cuelbo
model = cuelbo.Model.from_call(sys.argv[1], "logistic(type ~ .)")
context = cuelbo.Context("cpu", threads=2)
fit = cuelbo.fit(model, context=context)
"""


def output_of(script: str, pima: Path) -> str:
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), pima]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "endless",
    [
        "cuelbo.estimate(model, q=fit, samples=2**44, context=context)",
        "cuelbo.variance(model, q=fit, samples=2**20, repeats=100000, context=context)",
        "cuelbo.sweep(sys.argv[1], 'logistic(type ~ .^2)', search=2**22, context=context)",
        "cuelbo.fit(sys.argv[1], 'mlp(type ~ ., hidden=c(512, 512))', context=context)",
    ],
)
def test_another_thread_runs_and_its_ctrl_c_stops_the_work(pima: Path, endless: str) -> None:
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {endless}
        except KeyboardInterrupt:
            print(cuelbo.fit(model, context=context).log_evidence == fit.log_evidence)
    """
    assert output_of(script, pima) == "True"


def test_a_forked_child_computes_on_threads(pima: Path) -> None:
    script = """
        def work(_):
            return cuelbo.fit(model, context=context)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            fits = [*pool.map(work, range(4)), work(0)]
        print({own.log_evidence for own in fits} == {fit.log_evidence})
    """
    assert output_of(script, pima) == "True"


def test_threads_share_a_model_but_not_a_context(pima: Path) -> None:
    script = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            fits = pool.map(lambda _: cuelbo.fit(model, device="cpu").log_evidence, range(8))
            print(set(fits) == {fit.log_evidence})
        nested = cuelbo.Model.from_callback(lambda z: cuelbo.fit(model, context=context), 1)
        try:
            cuelbo.fit(nested, context=context)
        except cuelbo.InputError as error:
            print("in use" in str(error))
    """
    assert output_of(script, pima).split() == ["True", "True"]


def test_a_default_call_opens_nothing_of_cuda(pima: Path) -> None:
    script = """
        result = cuelbo.fit(model)
        repr(cuelbo.Context())
        maps = open("/proc/self/maps").read()
        print(result.device, "libcuelbo.so" in maps, "libcuelbo_cuda" in maps, "libcudart" in maps)
    """
    assert output_of(script, pima).split() == ["cpu", "True", "False", "False"]


def test_a_kept_context_does_not_keep_a_dropped_model(pima: Path) -> None:
    script = """
        import gc, weakref
        density = lambda z: -(z**2).sum(1) / 2
        alive = weakref.ref(density)
        q = cuelbo.Approximation.mean_field([0], [1])
        cuelbo.estimate(cuelbo.Model.from_callback(density, 1), q=q, gradient="none")
        del density
        gc.collect()
        print(alive())
    """
    assert output_of(script, pima) == "None"
