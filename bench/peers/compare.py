#!/usr/bin/env python3
"""Times cuelbo and its peers in turn on the same problems, beside the limits of the hardware.

Exits with status 1 if their answers differ. A missed speed target is reported but is no failure,
since it depends on the machine and on what else it is doing.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from cases import Case, gaussian, logistic, pima_fit, reduction, tiny, two_threads
from fit_cases import whole_factor, whole_logistic, whole_repeats
from latent_cases import mixture, topics
from neural_cases import scoring, training
from runner import ROOT, Outcome, Report, Runner
from sweep_cases import sweep


class Target(NamedTuple):
    ratio: float = 0
    share: float = 0
    seconds: float = float("inf")
    either: bool = False

    def verdict(self, outcome: Outcome) -> str:
        parts = []
        if self.ratio and outcome.peer_seconds:
            parts.append(
                (f"{self.ratio:.3g}x", outcome.peer_seconds >= self.ratio * outcome.seconds)
            )
        if self.share and outcome.floor:
            parts.append((f"{self.share:.0%}", outcome.floor[0] >= self.share * outcome.seconds))
        if self.seconds < float("inf"):
            parts.append((f"{self.seconds * 1e3:.3g} ms", outcome.seconds < self.seconds))
        if not parts:
            return ""
        met = (any if self.either else all)(passed for _, passed in parts)
        wanted = (" or " if self.either else " and ").join(text for text, _ in parts)
        return f"{wanted}: {'met' if met else 'MISSED'}"


class Work(NamedTuple):
    label: str
    case: Case
    cpu: Target
    cuda: Target | None


SMALL, MEDIUM, LARGE = (532, 8, 16384), (10000, 32, 1024), (100000, 128, 256)
FEW, MANY, REDUCE = Target(5, 0.6), Target(2, 0.6), Target(3, 0.8, either=True)
NARROW, MIDDLE, WIDE = (Target(ratio, 0.8, either=True) for ratio in (5, 2.3, 1.8))
WORK = (
    Work("Whole fit: logistic, 500,000 x 20", whole_logistic(500_000, 20), Target(1 / 2), None),
    Work("Whole fit: logistic, 1,000,000 x 100", whole_logistic(10**6, 100), Target(1 / 3), None),
    Work("Whole fit: logistic, 10,000 x 500", whole_logistic(10_000, 500), Target(0.1), None),
    Work("Whole fit: 1,000 levels, 100,000 rows", whole_factor(100_000, 1000), Target(0.1), None),
    Work("Whole fit: 1,000 small negbin models", whole_repeats(1000, 24), Target(10), None),
    Work("Logistic 532 x 8 x 16,384", logistic(SMALL), NARROW, FEW),
    Work("Logistic 532 x 8 x 16,384, f64", logistic(SMALL, precision="f64"), NARROW, FEW),
    Work("Logistic 10,000 x 32 x 1,024", logistic(MEDIUM), MIDDLE, MANY),
    Work("Logistic 10,000 x 32 x 1,024, full-rank", logistic(MEDIUM, "fullrank"), MIDDLE, MANY),
    Work("Logistic 100,000 x 128 x 256", logistic(LARGE), WIDE, MANY),
    Work("Gaussian target 128 x 65,536", gaussian, Target(8), Target(share=0.6)),
    Work("Reduce 16,384 x 1,024, f64", reduction("f64"), REDUCE, Target(share=0.6)),
    Work("Reduce, with the peer in f32", reduction("f32"), REDUCE, None),
    Work("Logistic sweep, 4,096 models", sweep("logistic"), Target(4), Target(seconds=0.04096)),
    Work("Linear sweep, 32,768 models", sweep("gaussian"), Target(10), Target()),
    Work("Pima fit, beside NumPyro", pima_fit, Target(3), Target()),
    Work("Mixture, beside scikit-learn", mixture, Target(3), Target()),
    Work("Topics, beside scikit-learn's 10 passes", topics(10), Target(3), Target()),
    Work("Topics, beside scikit-learn's 40 passes", topics(40), Target(3), None),
    Work("Tiny estimate, 8 x 1", tiny, Target(seconds=5e-6), Target(seconds=20e-6)),
    Work("Autoencoder: 1,000 steps of training", training, Target(1.5), Target(1.5)),
    Work("Autoencoder: scoring 1,797 rows at K = 1,000", scoring, Target(2), Target(2)),
    Work("Two threads beside one, 532 rows", two_threads(SMALL), Target(1.8), None),
    Work("Two threads beside one, 100,000 rows", two_threads(LARGE), Target(1.8), None),
)


def best_of(outcomes: list[Outcome]) -> Outcome:
    """Each side's fastest round, with every round's disagreements."""
    peer_times = [outcome.peer_seconds for outcome in outcomes if outcome.peer_seconds]
    return min(outcomes, key=lambda outcome: outcome.seconds)._replace(
        peer_seconds=min(peer_times, default=None),
        disagreements=[problem for outcome in outcomes for problem in outcome.disagreements],
    )


def table_row(label: str, outcome: Outcome, target: Target) -> str:
    ours, peer, floor = outcome.seconds, outcome.peer_seconds, outcome.floor
    cells = [
        label,
        f"{ours * 1e3:.3g}",
        f"{peer * 1e3:.4g}" if peer else "",
        f"{peer / ours:.3g}x" if peer else "",
        f"{floor[0] / ours:.0%} of {floor[1]}" if floor else "",
        target.verdict(outcome),
        "; ".join(outcome.disagreements) or outcome.note,
    ]
    return f"| {' | '.join(cells)} |"


def describe(limits: Report) -> str:
    lines = [f"{limits['device']} reads {limits['bytes'] / 1e9:.0f} GB/s."]
    for precision in ("f32", "f64"):
        rates = ", ".join(f"{v / 1e9:.3g} {name}" for name, v in limits[precision].items() if v)
        lines.append(f"In {precision}, billions a second: {rates}.")
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--simd", choices=("avx2", "avx512"), help="the widest that both may use")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose label holds this")
    parser.add_argument("--repeats", type=int, default=20, help="calls timed in each process")
    parser.add_argument("--rounds", type=int, default=1, help="turns that each side takes")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin", metavar="DIR")
    parser.add_argument(
        "--peer",
        type=Path,
        default=ROOT / "bench/peers/jax_peer.py",
        help="another script with the command line, data and output of jax_peer.py",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()
    if min(args.repeats, args.rounds) < 1:
        parser.error("--repeats and --rounds must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    chosen = [
        (work, target)
        for work in WORK
        if (target := getattr(work, args.device)) is not None
        and args.only.lower() in work.label.lower()
    ]
    if not chosen:
        raise SystemExit(f"error: no row's label holds {args.only!r}")
    runner = Runner(args.programs, args.peer, args.device, args.simd, args.repeats)
    limits = runner.program("cuelbo_limits", args.device)
    print(describe(limits), end="\n\n")
    print("| Work | ms | Peer's ms | Ratio | Share of the limit | Target | Notes |")
    print("|---|---|---|---|---|---|---|")
    outcomes = {}
    for work, target in chosen:
        outcome = best_of([work.case(runner, limits) for _ in range(args.rounds)])
        outcomes[work.label] = outcome._asdict()
        print(table_row(work.label, outcome, target), flush=True)
    if args.json:
        args.json.write_text(json.dumps({"limits": limits, "work": outcomes}, indent=2) + "\n")
    if differing := [label for label, outcome in outcomes.items() if outcome["disagreements"]]:
        raise SystemExit(f"error: the answers differ in: {'; '.join(differing)}")


if __name__ == "__main__":
    main()
