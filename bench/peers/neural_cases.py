"""The autoencoder on the digits, beside the same network in jitted JAX."""

import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path

from runner import ROOT, Outcome, Report, Runner, differences

DIGITS = str(ROOT / "data/digits.csv")
CALL = "vae(. - label)"
STEPS = 1000


def save_fit(runner: Runner, path: Path, rounds: int) -> Report:
    """With no warm-up and no rows kept back, which the peer does not have."""
    options = f"--max-iterations {rounds} --round-steps {STEPS} --warm-up 0 --validation 0"
    return runner.command("fit", DIGITS, CALL, "--save", str(path), *options.split())


def jax_vae(runner: Runner, command: str, fit: Path) -> Report:
    peer = replace(runner, peer_script=Path(__file__).with_name("jax_vae.py"))
    return peer.peer(command, {"fit": fit, "data": DIGITS, "steps": STEPS, "repeats": 5})


def training(runner: Runner, _limits: Report) -> Outcome:
    """Both start from the same weights. Ours ends a little higher, as it averages them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.json"
        save_fit(runner, path, 0)
        peer = jax_vae(runner, "train", path)
    settings = {"data": DIGITS, "call": CALL, "steps": STEPS, "precision": "f32"}
    ours = runner.ours("train", settings)
    note = f"ELBOs for a row: {ours['estimate']:.2f} and {peer['estimate']:.2f}"
    problems = differences(ours, peer, estimate=0.02 * abs(peer["estimate"]))
    return Outcome(ours["seconds"], peer["seconds"], None, problems, note)


def scoring(runner: Runner, limits: Report) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.json"
        save_fit(runner, path, 5)
        settings = {"data": DIGITS, "fit": str(path), "precision": "f32", "repeats": 5}
        ours, peer = runner.ours("score", settings), jax_vae(runner, "score", path)
        network = json.loads(path.read_text())["network"]
    (hidden,) = network["hidden"]
    operations = 2 * ours["rows"] * 1000 * hidden * (network["latent"] + len(network["columns"]))
    return Outcome(
        ours["seconds"],
        peer["seconds"],
        (operations / limits["f32"]["flops"], "FMA peak"),
        differences(ours, peer, estimate=5 * math.sqrt(2) * ours["standard_error"]),
        f"mean scores: {ours['estimate']:.3f} and {peer['estimate']:.3f}",
    )
