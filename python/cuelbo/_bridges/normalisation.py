"""Whether a prior integrates to 1, where its form does not say, and the warnings if it may not."""

import numpy as np

from .._arrays import Floats
from .._frameworks import Function

# Of the prior's mass, or in nats: less than a fit's usual error.
HARMLESS = 0.002
# A parameter is invalid only this far beyond a bound, because far draws can round onto one.
SLACK = 1e-6
# Of a covariance. A larger one is slow to check, and nearly always a kernel, which is valid.
MOST_CHECKED_ROWS = 32


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def improper(site: str, kind: str) -> str:
    return f"The prior of {site!r} is improper: it is {kind}."


def unverified(site: str, kind: str) -> str:
    return f"The prior of {site!r}, {kind}, is not known to integrate to 1."


def free_term(site: str, kind: str) -> str:
    return (
        f"{site!r} is {kind}, which need not leave the model normalised. If it is a likelihood,"
        " write it as the distribution of its data."
    )


def scaled(site: str) -> str:
    return f"The log density of {site!r} is scaled or subsampled, so it is not normalised."


def not_data(site: str) -> str:
    return f"What {site!r} observes depends on the unknowns, so its term is not a density of data."


def repeated(site: str) -> str:
    return (
        f"The distribution of {site!r} has more elements than its data, so each observation counts"
        " several times. Check their shapes."
    )


def cut_short(sites: list[str], invalid: Floats) -> list[str]:
    """`invalid` says for each of the prior's draws whether each site's parameters are."""
    return [
        f"{share:.1%} of the prior gives {site!r} invalid parameters, so the prior is cut short and"
        " not normalised. Give those parameters priors within their bounds."
        for site, share in zip(sites, invalid.mean(axis=0), strict=True)
        if share > HARMLESS
    ]


def _log_masses(log_density: Function, hints: Floats) -> Floats:
    """Integrates each column of an elementwise density over the line. `hints` are likely points."""
    wide = np.sinh(np.linspace(-24, 24, 385))
    grid = np.sort(np.vstack([np.tile(wide[:, None], hints.shape[1]), hints]), axis=0)

    def heights(points: Floats) -> Floats:
        logs = np.asarray(log_density(points))
        return np.where(logs < np.inf, logs, -np.inf)

    logs = heights(grid)
    shares = (np.arange(256) + 0.5) / 256
    for _ in range(6):
        # New points go where the density changes most, which finds peaks and walls alike.
        values = np.exp(logs - logs.max(axis=0))
        change = np.sqrt(np.nan_to_num(abs(np.diff(values, axis=0))) * np.diff(grid, axis=0))
        totals = np.cumsum(np.vstack([np.zeros(grid.shape[1]), change]), axis=0)
        new = np.transpose(
            [np.interp(shares * t[-1], t, x) for t, x in zip(totals.T, grid.T, strict=True)]
        )
        grid, logs = np.vstack([grid, new]), np.vstack([logs, heights(new)])
        order = np.argsort(grid, axis=0)
        grid, logs = np.take_along_axis(grid, order, 0), np.take_along_axis(logs, order, 0)
    ends, middles = np.exp(logs), np.exp(heights((grid[1:] + grid[:-1]) / 2))
    simpson = np.diff(grid, axis=0) * (ends[:-1] + 4 * middles + ends[1:]) / 6
    return np.asarray(np.log(simpson.sum(axis=0)))


def by_quadrature(site: str, kind: str, terms: Function, own: slice, draws: Floats) -> list[str]:
    """Integrates a prior of independent scalars, given several of the prior's draws of the rest.

    `terms` gives the log density of each, with its Jacobian, for a batch of all the unknowns.
    """
    size = own.stop - own.start
    if size > 4096 or size * draws.shape[1] > 2**26:
        return [unverified(site, kind)]
    for rest in draws[: int(np.clip(2**11 // size, 2, 8))]:

        def log_density(points: Floats, rest: Floats = rest) -> Floats:
            z = np.tile(rest, (len(points), 1))
            z[:, own] = points
            return np.asarray(terms(z))

        with np.errstate(all="ignore"):
            log_mass = _log_masses(log_density, draws[:64, own]).sum()
            if not abs(log_mass) < HARMLESS:
                found = f"{np.exp(log_mass):.3g}" if log_mass < 15 else "a huge or infinite figure"
                return [f"The prior of {site!r}, {kind}, integrates to {found} and not to 1."]
    return []
