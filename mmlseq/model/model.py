"""A classification of sequential data."""

import html
from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.display import as_html, counted
from mmlseq.base.errors import InputError
from mmlseq.base.files import PathLike
from mmlseq.engine.exact import chain_of
from mmlseq.engine.layout import columns_of
from mmlseq.families import Family
from mmlseq.model import storage
from mmlseq.model.applying import classifying, filtering, prediction, sampling
from mmlseq.model.applying.streaming import Stream
from mmlseq.model.judging import bench, checks, comparison, rivals, uncertainty
from mmlseq.model.labels import with_labels, without_labels
from mmlseq.model.message import MessageLength
from mmlseq.model.state import Fitting, State
from mmlseq.model.stated import renamed, stated
from mmlseq.model.summary import Summary


class Model:
    """An immutable classification. Get one from ``fit``, ``load`` or ``Model.from_parameters``.

    Every method that takes a table also takes ``sequence=`` (a column of ids) or ``lengths=`` (run lengths). With
    neither, it uses the model's own sequence column, or takes the table as one sequence if the model has none.
    """

    __slots__ = ("_state",)
    _state: State

    def __init__(self, state: State) -> None:
        for array in (*vars(state.hypothesis).values(), state.abundances):
            if array is not None:
                array.flags.writeable = False
        object.__setattr__(self, "_state", state)

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError(f"a model is immutable, so {name} cannot be changed; use Model.from_parameters or refit")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[type["Model"], tuple[State]]:
        return type(self), (self._state,)

    @classmethod
    def from_parameters(
        cls,
        attributes: Mapping[Any, Family],
        parameters: Mapping[Any, Mapping[str, ArrayLike]],
        transitions: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        *,
        sequence: Hashable | None = None,
    ) -> "Model":
        """A stated model, with its classes in the order given.

        Parameters
        ----------
        attributes : mapping of column name to family
        parameters : mapping of column name to mapping of parameter name to array of shape (classes,)
        transitions : array of shape (classes, classes), optional
            Without it, rows are independent and ``initial`` holds the abundances.
        initial : array of shape (classes,), optional
            By default the stationary distribution. Any probability given as 0 is forbidden, and stays 0 under `refit`.
        """
        return cls(stated(attributes, parameters, transitions, initial, sequence))

    @property
    def state(self) -> State:
        """The arrays behind the model, for the package's other layers."""
        return self._state

    @property
    def attributes(self) -> Mapping[Hashable, Family]:
        """Each attribute's family, with the accuracy and levels that were read off the data."""
        return MappingProxyType(self._state.layout.families)

    @property
    def sequence(self) -> Hashable | None:
        """The name of the column of sequence ids."""
        return self._state.sequence

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return self._state.hypothesis.n_classes

    @property
    def order(self) -> int:
        """0 if rows are independent, 1 if each row's class depends on the one before."""
        return self._state.hypothesis.order

    @property
    def classes(self) -> pd.Index:
        """The names of the classes; by default 0, 1, ..."""
        names, numbers = self._state.classes, pd.RangeIndex(self.n_classes, name="class")
        return numbers if names == tuple(numbers) else pd.Index(names, name="class")

    def renamed(self, names: Any) -> "Model":
        """The same model with other names for its classes: a list, or a mapping from old names to new."""
        return Model(renamed(self._state, names))

    def given_labels(self) -> "Model":
        """The same model, reading the column of labels that it was fitted with. Otherwise no method looks at it."""
        if self._state.rules is None or self._state.rules.labels is None:
            raise InputError("this model was not fitted with labels")
        return Model(with_labels(self._state))

    @property
    def abundances(self) -> np.ndarray:
        """(classes,): each class's share of the fitted rows; for a stated model, of a long sequence."""
        return _frozen(self._state.abundances)

    @property
    def initial(self) -> np.ndarray:
        """(classes,): the probabilities for a sequence's first row."""
        return _frozen(chain_of(self._state.hypothesis)[0])

    @property
    def transitions(self) -> np.ndarray:
        """(classes, classes): from the row's class to the column's. At order 0 every row is the abundances."""
        return _frozen(chain_of(self._state.hypothesis)[1])

    @property
    def parameters(self) -> dict[Hashable, dict[str, np.ndarray]]:
        """``parameters[attribute][name]`` has one entry for each class, in the user's unit."""
        layout, array = self._state.layout, self._state.hypothesis.parameters[0]
        named = {
            name: family.named(array[:, layout.by_name[name].parameters]) for name, family in self.attributes.items()
        }
        return {name: {key: _frozen(values) for key, values in entry.items()} for name, entry in named.items()}

    @property
    def significant(self) -> pd.DataFrame:
        """Classes by attributes: true where a class has parameters of its own, rather than the population's."""
        flags = self._state.hypothesis.significant[0][:, [self._state.layout.by_name[n].index for n in self.attributes]]
        return pd.DataFrame(flags, self.classes, pd.Index(list(self.attributes), tupleize_cols=False))

    @property
    def _fitting(self) -> Fitting:
        if self._state.fitting is None:
            raise InputError("a stated model has met no data; message_length_on(table) gives its message on a table")
        return self._state.fitting

    @property
    def message_length(self) -> MessageLength:
        """The length of the message for the fitted data, with its parts."""
        return MessageLength(dict(self._fitting.parts))

    @property
    def history(self) -> pd.DataFrame:
        """The search's moves in order. ``shortest`` marks the shortest message seen at each order and class count."""
        return self._fitting.history()

    @property
    def stopped(self) -> str:
        """Why fitting ended: "converged", "iteration limit", "time limit" or "interrupted"."""
        return self._fitting.stopped

    def summary(self) -> pd.DataFrame:
        """A row for each class: its abundance, its chance of staying, and its parameters or likeliest symbols."""
        columns: dict[str, Any] = {"abundance": self.abundances}
        if self.order:
            columns["stay"] = self.transitions.diagonal()
        layout, array = self._state.layout, self._state.hypothesis.parameters[0]
        for name, family in self.attributes.items():
            columns |= family.describe(array[:, layout.by_name[name].parameters], columns_of(name))
        if self.n_classes > 1 and not (flags := self.significant).all(axis=None):
            columns["insignificant"] = [", ".join(map(str, flags.columns[~row])) for row in flags.to_numpy()]
        return Summary(columns, self.classes)

    def __repr__(self) -> str:
        length = "stated" if self._state.fitting is None else repr(self.message_length)
        if self._state.fitting and self._state.fitting.family_cost:  # the message chose some of the families
            families = [f"{name} {type(family).__name__}" for name, family in self.attributes.items()]
            length += f"; {', '.join(families[:8])}{', ...' * (len(families) > 8)}"
        return f"<Model: {counted(self.n_classes, 'class')}, order {self.order}, {length}>"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self)[1:-1])}</p>\n{as_html(self.summary().reset_index(allow_duplicates=True))}"

    def refit(
        self,
        table: Any,
        *,
        max_iter: int = 500,
        tol: float = 1e-4,
        sequence: Hashable | None = None,
        lengths: ArrayLike | None = None,
        threads: int | None = None,
    ) -> "Model":
        """A new model by re-estimation alone. Classes keep their order, and the shortest message seen is kept.

        It stops once a pass gains less than ``tol`` nits. With ``tol=0`` it runs all ``max_iter`` iterations.
        """
        work = bench.Bench(self, table, sequence, lengths, threads)
        return work.settle(work.state.hypothesis, "re-estimate", self._state.names, max_iter, tol)

    def stream(self) -> Stream:
        """A filter that takes rows as they arrive."""
        return Stream(self)

    # Each of these is written and documented beside its logic.
    classify = classifying.classify
    memberships = classifying.memberships
    decode = classifying.decode
    code_lengths = classifying.code_lengths
    log_likelihood = classifying.log_likelihood
    sample = sampling.sample
    filter = filtering.filtered
    forecast = prediction.forecast
    forecast_attributes = prediction.forecast_attributes
    impute = prediction.impute
    sample_paths = prediction.sample_paths
    sequence_code_lengths = classifying.sequence_code_lengths
    message_length_on = bench.message_length_on
    split = bench.split
    merge = bench.merge
    best_by_count = rivals.best_by_count
    information_criteria = comparison.information_criteria
    standard_errors = uncertainty.standard_errors
    residuals = checks.residuals
    dwell_times = checks.dwell_times

    def save(self, path: PathLike) -> None:
        """Write the model as versioned JSON."""
        storage.write(path, storage.document_of(without_labels(self._state)))


def load(path: PathLike) -> Model:
    """Read a model that ``Model.save`` wrote."""
    with storage.reading(path) as document:
        return Model(storage.state_of(document))


def _frozen(array: np.ndarray) -> np.ndarray:
    copy = np.array(array)
    copy.flags.writeable = False
    return copy
