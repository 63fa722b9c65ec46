"""The flags by which `mmlseq fit` is told what the columns are."""

from dataclasses import dataclass
from typing import Annotated

from mmlseq.cli.options import Repeated, columns_option, option


@dataclass(frozen=True)
class ColumnFlags:
    degrees: Annotated[Repeated, columns_option("--degrees", "Angles in degrees (von Mises).")] = None
    radians: Annotated[Repeated, columns_option("--radians", "Angles in radians (von Mises).")] = None
    real: Annotated[Repeated, columns_option("--real", "Measurements (Gaussian).")] = None
    student_t: Annotated[Repeated, columns_option("--student-t", "Measurements with heavy tails.")] = None
    lognormal: Annotated[Repeated, columns_option("--lognormal", "Positive measurements (log-normal).")] = None
    gamma: Annotated[Repeated, columns_option("--gamma", "Positive measurements (gamma).")] = None
    count: Annotated[Repeated, columns_option("--count", "Counts (Poisson).")] = None
    negative_binomial: Annotated[Repeated, columns_option("--negative-binomial", "Overdispersed counts.")] = None
    categorical: Annotated[Repeated, columns_option("--categorical", "Symbols.")] = None
    open: Annotated[Repeated, columns_option("--open", "Symbols, of which later data may hold new ones.")] = None
    auto: Annotated[Repeated, columns_option("--auto", "Columns whose family the message chooses.")] = None
    ignore: Annotated[Repeated, columns_option("--ignore", "Leave these out, and take all other columns.")] = None
    joint: Annotated[Repeated, columns_option("--joint", "Reals, or two angles, that are correlated.")] = None
    accuracy: Annotated[
        Repeated, option("--accuracy", "A=STEP", "The recording step. By default read off the data.")
    ] = None
    lags: Annotated[Repeated, option("--lags", "A=N", "Regress a declared column on its last N values.")] = None
    given: Annotated[Repeated, option("--given", "A=B", "Regress a declared column on another, or a covariate.")] = None
    covariates: Annotated[Repeated, columns_option("--covariates", "Known columns, to be used where they pay.")] = None
    transitions_given: Annotated[
        Repeated, columns_option("--transitions-given", "Covariates that drive the step into their row.")
    ] = None
    starts_given: Annotated[
        Repeated, columns_option("--starts-given", "Covariates of a sequence's first class, or of the abundances.")
    ] = None
    cycle: Annotated[Repeated, option("--cycle", "A=PERIOD", "A covariate that goes round, such as hour=24.")] = None

    def values_of(self, flag: str) -> Repeated:
        return getattr(self, flag.removeprefix("--").replace("-", "_"))
