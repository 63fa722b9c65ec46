"""Audit the costs of lags, slopes, factors, tails, exceptions and durations against the Bayesian evidence.

No two-part message can be shorter than minus the log of the likelihood's average under the prior. Here that average
comes from the priors as the manual states them, and from the likelihood's curvature by finite differences.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import mmlseq
from experiments.common import option_parser
from mmlseq import Categorical, Gamma, Gaussian, Poisson, StudentT, VonMises
from mmlseq.engine.dynamics import Durations
from mmlseq.engine.hypothesis import Hypotheses
from mmlseq.engine.layout import Attribute
from mmlseq.engine.tables import TableSource
from mmlseq.families.gaussian import log_spread_prior
from mmlseq.families.von_mises import log_kappa_prior

AUDITED_PARTS = ("parameters", "outliers", "durations", "data")


class Free(NamedTuple):
    """One stated number: where it lies in a hypothesis's arrays, and its log prior density there."""

    cells: Callable[[Hypotheses], np.ndarray]
    log_prior: float


def cases(n_rows: int, seed: int) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], dict[str, Any]]]:
    """Each has two classes, whose spreads differ too much for them to share a prior."""
    random = np.random.default_rng(seed)
    high = np.cumsum(random.random(n_rows) < 0.04) % 2
    u, v, w, noise = random.standard_normal((4, n_rows))
    sd = 1 + 4 * high
    x = 40 * high + sd * noise
    wild = random.random(n_rows) < 0.03

    def case(name: str, values: Any, family: Any, **keywords: Any) -> Any:
        return name, pd.DataFrame({"x": values, "u": u}).round(3), {"x": family}, keywords

    yield case("lags", lfilter([1], [1, -0.5, 0.2], x), Gaussian(lags=2))
    yield case(
        "a level that switches", 40 * high + lfilter([1], [1, -0.7], sd * noise), Gaussian(lags=1, switching="level")
    )
    yield case("a slope in each class", x + u * (1 + high), Gaussian(given="u"))
    yield case("a shared slope", x + u, Gaussian(given="u", shared=True))
    yield case("t tails", 40 * high + sd * random.standard_t(3, n_rows), StudentT())
    yield case("outlying values", np.where(wild, 200 * v, x), Gaussian(outliers=True))
    yield case("outlying rows", np.where(wild, 200 * v, x), Gaussian(), outliers=True)
    yield case("held values", pd.Series(x).mask((v > 0.5) & (np.arange(n_rows) > 0)).ffill(), Gaussian(held=True))
    yield case("a count's slope", random.poisson(np.exp(1 + 3 * high + 0.3 * u)), Poisson(given="u"))
    shape = 2 + 60 * high
    yield case("a gamma's slope", 0.001 + random.gamma(shape, np.exp(4 * high + 0.3 * u) / shape), Gamma(given="u"))
    yield case("an angle's slope", random.vonmises(2.5 * high + 0.2 * u, 4 + 40 * high), VonMises("radians", given="u"))
    symbols = np.where(random.logistic(size=n_rows) < u, "a", "b")
    yield "a symbol's slope", pd.DataFrame({"x": symbols, "u": u}), {"x": Categorical(given="u")}, {"n_classes": 1}
    columns = {name: x + sd * own for name, own in zip("uvw", (u, v, w), strict=True)}
    yield "a hidden factor", pd.DataFrame(columns).round(3), dict.fromkeys(columns, Gaussian(factor=True)), {}
    visits = {
        "stages": (1 + random.negative_binomial(4, 0.3, n_rows), Durations(stages=6)),
        "brief visits": (random.geometric(random.choice([0.6, 0.06], n_rows)), Durations(stages=1, brief=True)),
    }
    for name, (lengths, dynamics) in visits.items():
        high = (np.arange(n_rows) % 2).repeat(lengths)[:n_rows]
        yield case(name, 40 * high + (1 + 4 * high) * noise, Gaussian(), dynamics=dynamics)


def _at(index: Any, hypothesis: Hypotheses) -> np.ndarray:
    return hypothesis.parameters[0][index]


def _of_attribute(attribute: Attribute, family: Any, hypothesis: Hypotheses) -> Iterator[Free]:
    places = np.arange(attribute.parameters.start, attribute.parameters.stop)
    values = hypothesis.parameters[0]
    layout = getattr(attribute.family, "shape", None)
    terms = family.terms or ()
    slopes = places[:0] if layout is None else layout.parameters(places).slopes[-1][layout.used]
    sizes = [family.spread / term.spread for term in terms] + [family.spread] * family.factor
    for at, (place, size) in enumerate(zip(slopes, sizes, strict=True)):
        shared = family.shares(terms[at].label if at < len(terms) else "factor")
        for classes in [slice(None)] if shared else [slice(k, k + 1) for k in range(len(values))]:
            yield Free(partial(_at, (classes, place)), stats.cauchy(0, size / 2).logpdf(values[classes, place][0]))
    rates = places[:0] if layout is None else layout.parameters(places).rates
    if family.outliers:
        yield Free(partial(_at, (slice(None), rates[0])), _log_rate_prior(values[0, rates[0]]))
    for k, own in enumerate(values):
        if family.held:
            yield Free(partial(_at, (slice(k, k + 1), rates[1])), 0.0)
        moving = [
            term.range * abs(own[place])
            for term, place in zip(terms, slopes, strict=False)
            if family.switching != "level"
        ]
        for place, log_prior in zip(places, _base_priors(family, own[places], sum(moving)), strict=False):
            yield Free(partial(_at, (slice(k, k + 1), place)), log_prior)


def _base_priors(family: Any, own: np.ndarray, widening: float) -> list[float]:
    """A level's range is widened by as much as the slopes could move it."""
    if isinstance(family, Categorical):
        return [-math.log1p(widening / 6)]
    if isinstance(family, Poisson):
        return [stats.expon(0, family.prior_mean).logpdf(own[0]) - math.log1p(widening / math.log(2 * family.high + 2))]
    if isinstance(family, VonMises):
        return [-math.log(2 * math.pi), float(log_kappa_prior(own[1]))]
    if isinstance(family, Gamma):
        extent = family.on_log_scale.range
        return [
            -math.log((extent + widening) * own[0]),
            log_spread_prior(np.log(own[1] ** -0.5 / extent)) - math.log(2 * own[1]),
        ]
    priors = [-math.log(family.range + widening), log_spread_prior(np.log(own[1] / family.range)) - math.log(own[1])]
    return priors + ([-math.log((1 / 1.25 - 1 / 200) * own[2] ** 2)] if isinstance(family, StudentT) else [])


def _log_rate_prior(rate: float) -> float:
    return -math.log(2 * math.sqrt(0.2 * rate))


def _free_numbers(model: mmlseq.Model) -> Iterator[Free]:
    hypothesis = model.state.hypothesis
    for attribute in model.state.layout.attributes:
        yield from _of_attribute(attribute, model.attributes[attribute.name], hypothesis)
    if hypothesis.outlier_rates is not None:
        yield Free(lambda each: vars(each)["outlier_rates"], _log_rate_prior(hypothesis.outlier_rates[0]))
    if isinstance(dynamics := hypothesis.dynamics, Durations):
        for k, at in np.argwhere(np.tile([dynamics.stages > 1, dynamics.brief, dynamics.brief], (model.n_classes, 1))):
            yield Free(partial(lambda k, at, each: each.dynamics.shapes[0, k, at : at + 1], k, at), 0.0)


def least_length(model: mmlseq.Model, table: pd.DataFrame) -> tuple[float, int]:
    """Minus the log evidence by Laplace's method, given the transitions; and the number of parameters."""
    state = model.state
    shard = TableSource.of(table).load(state.layout)
    free = list(_free_numbers(model))

    def nits(steps: np.ndarray) -> float:
        moved = state.hypothesis[np.zeros(1, np.int64)]
        for number, step in zip(free, steps, strict=True):
            number.cells(moved)[:] += step
        if isinstance(next(iter(model.attributes.values())), Categorical):
            moved.parameters[..., 1] = 1 - moved.parameters[..., 0]
        return -float(shard.sweep(replace(moved)).log_likelihood[0])

    steps = np.diag([1e-3 * (abs(number.cells(state.hypothesis)[0]) + 0.1) for number in free])
    curvature = np.array([[nits(a + b) - nits(a - b) - nits(b - a) + nits(-a - b) for b in steps] for a in steps]) / 4
    log_volume = np.log(steps.diagonal()).sum() - np.linalg.slogdet(curvature / (2 * math.pi))[1] / 2
    return nits(0 * steps[0]) - sum(number.log_prior for number in free) - log_volume, len(free)


def audit_terms(n_rows: int, seed: int) -> pd.DataFrame:
    rows = {}
    for name, table, attributes, keywords in cases(n_rows, seed):
        keywords.setdefault("n_classes", 2)
        model = mmlseq.fit(table, attributes, **keywords)
        parts = model.message_length.parts
        least, n_parameters = least_length(model, table)
        claimed = sum(parts.get(part, 0) for part in AUDITED_PARTS)
        rows[name] = {
            "parameters": n_parameters,
            "their cost": claimed - parts["data"],
            "above the least": claimed - least,
        }
    return pd.DataFrame(rows).T


def main(argv: Sequence[str] | None = None) -> None:
    options = option_parser(__doc__).parse_args(argv)
    results = pd.concat(
        audit_terms(n_rows, seed) for n_rows in (400, 3000) for seed in range(1 if options.quick else 3)
    )
    print(results.groupby(level=0, sort=False)["above the least"].agg(["min", "max"]).round(1).to_string())
    if results["above the least"].min() < 0:
        raise SystemExit("some message is claimed to be shorter than any can be")


if __name__ == "__main__":
    main()
