"""A model's classes as distributions of two angles, whichever family describes them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlseq.base.errors import InputError
from mmlseq.engine.inputs import columns_of
from mmlseq.engine.tables import TableSource
from mmlseq.families import BivariateVonMises, VonMises
from mmlseq.families.angles import RADIANS_PER, radians, wrapped
from mmlseq.families.bivariate_von_mises.integrals import log_normaliser
from mmlseq.model.model import Model


@dataclass(frozen=True, eq=False)
class Torus:
    """Sine models in radians. Two independent von Mises angles are the case of no coupling.

    For angles that regress on others, it is the sine model with about the same spreads and correlation.
    """

    columns: tuple[Hashable, ...]
    units: tuple[str, ...]
    mean: np.ndarray  # (classes, 2)
    kappa: np.ndarray  # (classes, 2)
    coupling: np.ndarray  # (classes,)

    @classmethod
    def of(cls, model: Model, angles: Sequence[Hashable] | None = None) -> "Torus":
        """By default the angles are phi and psi, or else the model's first two."""
        homes: dict[Hashable, tuple[Hashable, int, str]] = {
            column: (name, i, family.unit)
            for name, family in model.attributes.items()
            if isinstance(family, VonMises | BivariateVonMises)
            for i, column in enumerate(columns_of(name))
        }
        if angles is None:
            angles = ("phi", "psi") if {"phi", "psi"} <= set(homes) else list(homes)[:2]
        if len(set(angles)) != 2 or len(angles) != 2 or not set(angles) <= set(homes):
            raise InputError(f"this needs two angles of the model, which has {', '.join(map(repr, homes)) or 'none'}")
        names, places, units = zip(*map(homes.__getitem__, angles), strict=True)
        first, second = (_without_inputs(model, name) for name in names)
        if names[0] != names[1] and ("coupling" in first or "coupling" in second):
            raise InputError("an angle of a bivariate attribute can be shown only with its partner")
        mean, kappa = (
            np.column_stack([np.atleast_2d(first[key].T)[places[0]], np.atleast_2d(second[key].T)[places[1]]])
            for key in ("mean", "kappa")
        )
        coupling = first.get("coupling", np.zeros(model.n_classes))
        if names[0] != names[1]:
            kappa, coupling = _coupled(kappa, second.get(f"slope {names[0]}", 0), first.get(f"slope {names[1]}", 0))
        return cls(tuple(angles), units, mean * [RADIANS_PER[unit] for unit in units], kappa, coupling)

    def read(self, table: Any) -> np.ndarray:
        """(rows, 2) angles from -π to π, leaving out rows that lack one."""
        columns = TableSource.of(table).columns(self.columns)
        angles = np.column_stack([radians(column, unit) for column, unit in zip(columns, self.units, strict=True)])
        return wrapped(angles[~np.isnan(angles).any(1)])

    def log_density(self, k: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of one class, at these offsets from its mean."""
        kappa = self.kappa[k]
        coupling = self.coupling[k]
        height = kappa[0] * (np.cos(first) - 1) + kappa[1] * (np.cos(second) - 1)
        return height + coupling * np.sin(first) * np.sin(second) - log_normaliser(kappa[0], kappa[1], coupling)


def _without_inputs(model: Model, name: Hashable) -> dict[str, np.ndarray]:
    """An attribute's parameters, with the mean and kappa of its values over all their inputs."""
    parameters = model.parameters[name]
    family = model.state.layout.by_name[name].family
    if in_full := getattr(family, "in_full", None):
        parameters["mean"], parameters["kappa"] = in_full(model.state.parameters_of(name))["overall"].T
    return parameters


def _coupled(kappa: np.ndarray, second_on_first: Any, first_on_second: Any) -> tuple[np.ndarray, np.ndarray]:
    """The concentrations and coupling of a sine model, from each angle's own kappa and the slope between them."""
    ratio = np.sqrt((kappa[:, 1] + 1e-9) / (kappa[:, 0] + 1e-9))
    correlation = np.clip(second_on_first * ratio + first_on_second / ratio, -0.95, 0.95)
    kappa = kappa / (1 - correlation[:, None] ** 2)
    return kappa, correlation * np.sqrt(kappa.prod(axis=1))
