"""A classification of sequential data."""

import html
from collections.abc import Hashable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmlseq.base.display import as_html
from mmlseq.base.errors import InputError, Interrupted
from mmlseq.base.files import PathLike
from mmlseq.engine.tables import TableSource
from mmlseq.families import Family
from mmlseq.model import storage
from mmlseq.model.applying import filtering, forecasting, imputing, individuals, sampling
from mmlseq.model.applying.attaching import ResultColumns
from mmlseq.model.applying.classifying import results_for
from mmlseq.model.applying.reading import naming_impossible_rows, source_of
from mmlseq.model.applying.streaming import Stream
from mmlseq.model.describing import class_table, headline
from mmlseq.model.judging import checks, criteria, effects, outliers, rivals, uncertainty
from mmlseq.model.judging.refitting import Refitter
from mmlseq.model.labels import with_labels, without_labels
from mmlseq.model.message import MessageLength
from mmlseq.model.state import Fitting, State
from mmlseq.model.stated import renamed, stated
from mmlseq.model.stated_tilts import with_stated_slopes
from mmlseq.model.words import sentences

Column = Hashable | None
Lengths = ArrayLike | None


class Model:
    """An immutable classification. Get one from ``fit``, ``load`` or ``Model.from_parameters``.

    Every method that takes a table also takes ``sequence=`` (a column of ids) or ``lengths=`` (run lengths). With
    neither, it uses the model's own sequence column, or takes the table as one sequence if the model has none.
    """

    __slots__ = ("_state",)
    _state: State

    def __init__(self, state: State) -> None:
        for array in (*state.hypothesis.arrays(), state.abundances):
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
        outlier_rate: float | None = None,
        transitions_given: Mapping[Any, Any] | None = None,
        starts_given: Mapping[Any, Any] | None = None,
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
        outlier_rate : float, optional
            The probability that a whole row is an outlier. Outliers are spread over the range of the fitted data, so
            each number's family must then come from a fitted model.
        transitions_given, starts_given : mapping of covariate to slopes, optional
            Logits for a unit of the covariate, in the shape of ``transitions`` or of ``initial``, which then hold where
            every covariate is 0. A `Cycle` has those of its cosine and its sine, and a symbol a mapping of its levels'.
        """
        state = stated(attributes, parameters, transitions, initial, sequence, outlier_rate)
        return cls(with_stated_slopes(state, transitions_given, starts_given))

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
        return self._state.index

    def renamed(self, names: Any) -> "Model":
        """The same model with other names for its classes: a list, or a mapping from old names to new."""
        return Model(renamed(self._state, names))

    def given_labels(self) -> "Model":
        """The same model, reading the column of labels that it was fitted with. Otherwise no method looks at it."""
        if self._state.constraints.labels is None:
            raise InputError("this model was not fitted with labels")
        return Model(with_labels(self._state))

    @property
    def abundances(self) -> np.ndarray:
        """(classes,): each class's share of the fitted rows; for a stated model, of a long sequence."""
        return _frozen(self._state.abundances)

    @property
    def initial(self) -> np.ndarray:
        """(classes,): the probabilities for a sequence's first row."""
        return _frozen(self._state.hypothesis.dynamics.initial[0])

    @property
    def transitions(self) -> np.ndarray:
        """(classes, classes): from the row's class to the column's. At order 0 every row is the abundances.

        If covariates drive them, they are those of the fitted rows on the whole; `transitions_at` gives any others.
        """
        return _frozen(self._state.hypothesis.dynamics.matrix()[0])

    @property
    def parameters(self) -> dict[Hashable, dict[str, np.ndarray]]:
        """``parameters[attribute][name]`` has one entry for each class, in the user's unit."""
        state = self._state
        named = {name: state.layout.by_name[name].family.named(state.parameters_of(name)) for name in self.attributes}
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

    @property
    def wording(self) -> list[str]:
        """Sentences on what it has beyond classes: lags, correlations, tails, outliers, durations and covariates."""
        return sentences(self._state)

    def summary(self) -> pd.DataFrame:
        """A row for each class: its abundance, its chance of staying, and its parameters or likeliest symbols."""
        return class_table(self._state)

    def __repr__(self) -> str:
        return "\n".join([f"<Model: {headline(self._state)}>", *self.wording])

    def _repr_html_(self) -> str:
        text = "<br>".join(map(html.escape, [f"Model: {headline(self._state)}", *self.wording]))
        return f"<p>{text}</p>\n{as_html(self.summary().reset_index(allow_duplicates=True))}"

    def save(self, path: PathLike) -> None:
        """Write the model as versioned JSON."""
        storage.write(path, storage.document_of(without_labels(self._state)))

    def _source(self, table: Any, sequence: Column, lengths: Lengths) -> TableSource:
        return source_of(self._state, table, sequence, lengths)

    # Each row's class and cost

    def classify(
        self,
        table: Any,
        *,
        memberships: bool = False,
        nits: bool = False,
        marginal: bool = False,
        classes: bool = True,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """The table with each row's ``class``, on the most probable path, and that class's ``probability``.

        The rows keep their order and their index. A column with the name of a result is kept as, say, ``input class``.
        A Dask DataFrame or a folder of Parquet files gives a lazy Dask DataFrame.

        Parameters
        ----------
        memberships : bool
            Add the probability of every class, in columns named ``p(0)``, ``p(1)``, ...
        nits : bool
            Add the column ``nits``, as `code_lengths` gives it.
        marginal : bool
            Give each row its own likeliest class, rather than the one on the most probable path.
        classes : bool
            False leaves out ``class`` and ``probability``, and saves the time that they take.
        """
        columns = ResultColumns(self.classes, classes, marginal, memberships, nits)
        if not columns.passes:
            raise InputError("with classes=False, ask for memberships=True or nits=True")
        return results_for(self._state, table, sequence, lengths).classify(columns)

    def memberships(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """The probability of each class at each row, given the whole of its sequence."""
        return results_for(self._state, table, sequence, lengths).memberships(self.classes)

    def decode(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.Series:
        """The classes on the most probable path."""
        return results_for(self._state, table, sequence, lengths).decode(self.classes)

    def code_lengths(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.Series:
        """Nits for each row, given the rows before it. On the fitted data they add up to ``message_length.data``."""
        return results_for(self._state, table, sequence, lengths).code_lengths()

    def sequence_code_lengths(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """For each sequence: its ``rows``, its ``nits``, and its ``nits per row``, by which unusual ones stand out."""
        sequences, nits = results_for(self._state, table, sequence, lengths).sequence_code_lengths()
        columns = {"rows": sequences.lengths, "nits": nits, "nits per row": nits / sequences.lengths}
        return pd.DataFrame(columns, sequences.names)

    def log_likelihood(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> float:
        """The plain log density that other packages report: no accuracies, and angles per radian."""
        return results_for(self._state, table, sequence, lengths).log_likelihood()

    # Without look-ahead

    def filter(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """The probability of each class at each row, given that row and the ones before it in its sequence.

        Appending rows never changes the result for earlier ones.
        """
        source = source_of(self._state, table, sequence, lengths, look_ahead=False)
        return pd.DataFrame(filtering.filtered_classes(self._state, source), source.table.index, self.classes)

    def stream(self) -> Stream:
        """A filter that takes rows as they arrive."""
        return Stream(self._state)

    def forecast(
        self,
        table: Any,
        steps: int = 1,
        *,
        covariates: pd.DataFrame | None = None,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """The probability of each class at each of the ``steps`` rows that follow the table.

        If covariates drive the classes, give their future values, as a row for each step or each sequence and step.

        Returns
        -------
        DataFrame
            A column for each class. The index is the step, from 1; with several sequences, the sequence and the step.
        """
        return forecasting.forecast_classes(self._state, self._source(table, sequence, lengths), steps, covariates)

    def forecast_attributes(
        self,
        table: Any,
        steps: int = 1,
        level: float = 0.95,
        *,
        covariates: pd.DataFrame | None = None,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """What each attribute will be in the ``steps`` rows that follow the table, taking the parameters as exact.

        A model with covariates needs their future values, as a row for each step or for each sequence and step.

        Returns
        -------
        DataFrame
            Indexed as ``forecast``. A number x has "x mean", and "x low" and "x high" for a central interval that holds
            ``level`` of the probability. An angle's mean is circular, and its interval runs upwards from low to high,
            past the half turn if high is less. A symbol x has "x likeliest" and its "x probability".
        """
        source = self._source(table, sequence, lengths)
        return forecasting.forecast_attributes(self._state, source, steps, level, covariates)

    # What is not seen

    def impute(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """A copy of the table with each missing value filled in from the whole of its sequence.

        A number gets its posterior mean, an angle its mean direction, and a symbol the likeliest one. Whatever a value
        depends on, or bears on, informs it. Other cells and columns are untouched.
        """
        return imputing.impute(self._state, self._source(table, sequence, lengths))

    def sample_paths(
        self, table: Any, n: int = 1, seed: int | None = None, *, sequence: Column = None, lengths: Lengths = None
    ) -> pd.DataFrame:
        """``n`` paths of classes drawn from the posterior: a column for each, on the table's index."""
        source = self._source(table, sequence, lengths)
        filtering.check_count(n, "n", source.n_rows)
        with naming_impossible_rows(source):
            shard = source.load(self._state.layout)
            paths = shard.draw_paths(self._state.hypothesis, n, np.random.default_rng(seed), averaged=False)
        names = self.classes.to_numpy()[source.sequences.ungroup(paths.T)]
        return pd.DataFrame(names, source.table.index, pd.RangeIndex(n, name="path"), copy=False)

    def sample(
        self,
        n: int | None = None,
        seed: int | None = None,
        *,
        lengths: Lengths = None,
        covariates: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """One sequence of ``n`` rows, or sequences of the given ``lengths``, with the true class in ``class``.

        The model's sequence column, if it has one, numbers the sequences. A model with covariates needs a row of them
        for each row to be drawn; they may give the sequences too, by that column.
        """
        return sampling.sample_as_asked(self._state, n, lengths, covariates, seed)

    # Other hypotheses

    def refit(
        self,
        table: Any,
        *,
        max_iter: int = 500,
        tol: float = 1e-4,
        sequence: Column = None,
        lengths: Lengths = None,
        threads: int | None = None,
    ) -> "Model":
        """A new model by re-estimation alone. Classes keep their order, and the shortest message seen is kept.

        It stops once a pass gains less than ``tol`` nits. With ``tol=0`` it runs all ``max_iter`` iterations.
        """
        return _unless_interrupted(Refitter(self._state, table, sequence, lengths, threads).refit(max_iter, tol))

    def message_length_on(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> MessageLength:
        """The length of a message that states this model, as it stands, and then the table."""
        return self.refit(table, max_iter=0, sequence=sequence, lengths=lengths).message_length

    def split(
        self,
        table: Any,
        which: Hashable,
        *,
        seed: int | None = 0,
        max_iter: int = 500,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> "Model":
        """The model with class ``which`` split in two and re-estimated, whether or not that shortens the message.

        Several ways of splitting are tried. One half keeps the class's place, and the other comes last.
        """
        return _unless_interrupted(Refitter(self._state, table, sequence, lengths).split(which, seed, max_iter))

    def merge(
        self,
        table: Any,
        first: Hashable,
        second: Hashable,
        *,
        max_iter: int = 500,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> "Model":
        """The model with two classes merged and re-estimated, whether or not that shortens the message.

        The merged class takes the earlier of their places.
        """
        return _unless_interrupted(Refitter(self._state, table, sequence, lengths).merge(first, second, max_iter))

    def best_by_count(
        self,
        table: Any = None,
        counts: int | Iterable[int] | None = None,
        *,
        seed: int | None = 0,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> "dict[int, Model]":
        """The best model at each class count, of this model's order unless it has one class.

        Parameters
        ----------
        table : DataFrame or array, optional
            Without it, the result is what the search saw in passing, which may skip counts and is not saved with the
            model. With it, each count gets a search of its own.
        counts : iterable of int, optional
            By default those seen or, with a table, 1 to two more than the model has.
        """
        wanted = None if counts is None else sorted(set(counts)) if isinstance(counts, Iterable) else [counts]
        if table is None:
            return {n: Model(state) for n, state in rivals.held_by_count(self._state, wanted).items()}
        refitter = Refitter(self._state, table, sequence, lengths)
        models = {}
        try:
            for n, state in rivals.search_each(refitter, self._state, wanted, seed):
                models[n] = Model(state)
        except KeyboardInterrupt:
            if not models:
                raise
            raise Interrupted(dict(sorted(models.items()))) from None
        return dict(sorted(models.items()))

    # Covariates and individuals

    def transitions_at(self, covariates: Any) -> np.ndarray:
        """(classes, classes) for the step into a row with these covariates; for a DataFrame, a matrix for each row."""
        return effects.transitions_at(self._state, covariates)

    def effects(
        self,
        table: Any = None,
        level: float = 0.95,
        *,
        replicates: int = 200,
        seed: int | None = 0,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """Each covariate's slopes for one of its own units, indexed by ``term``, what it acts ``on``, and ``class``.

        On "to 1" it is the logit of a step from the class into class 1, against staying. On "start" or "abundance" it
        is the logit against the first class. On an attribute it moves the mean, its log if the family is for counts or
        positive values, or a symbol's logit against the first. With the table, ``se``, ``low`` and ``high`` are added
        as in `standard_errors`.
        """
        source = None if table is None else self._source(table, sequence, lengths)
        return effects.effects(self._state, source, level, replicates, seed)

    def effect_curves(
        self,
        table: Any,
        covariates: Iterable[Hashable] | None = None,
        level: float = 0.95,
        *,
        replicates: int = 200,
        seed: int | None = 0,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """Whatever a covariate moves, across its range, with the other covariates at their mean effects.

        Returns
        -------
        DataFrame
            A row for each ``covariate``, ``quantity``, ``class`` and ``value``, with ``estimate``, ``se``, ``low`` and
            ``high``. The quantities are "to 1" and so on, "long-run share", "start" or "abundance", and "x mean".
        """
        listed = [covariates] if isinstance(covariates, str) else covariates
        source = self._source(table, sequence, lengths)
        return effects.effect_curves(self._state, source, listed, level, replicates, seed)

    def offsets(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """Each sequence's offsets and their standard errors, learnt from its rows, on the scale of `effects`."""
        return individuals.offset_table(self._state, self._source(table, sequence, lengths))

    # How good the model is

    def information_criteria(self, table: Any, *, sequence: Column = None, lengths: Lengths = None) -> pd.Series:
        """``log_likelihood``, ``n_parameters``, ``aic`` and ``bic`` at this model's parameters, for reference."""
        return criteria.information_criteria(self._state, self._source(table, sequence, lengths))

    def standard_errors(
        self,
        table: Any,
        level: float = 0.95,
        *,
        replicates: int = 200,
        seed: int | None = 0,
        sequence: Column = None,
        lengths: Lengths = None,
    ) -> pd.DataFrame:
        """How well the table determines each parameter, given the class count.

        Each replicate is drawn from the model with the table's sequence lengths and missing cells, and then
        re-estimated. Its classes are matched to the model's by the rows that they share.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, and the percentile interval from ``low`` to ``high``, indexed by parameter and class.
            Parameters are named as in "x mean", "abundance", "initial", and "to 1" for the transitions into class 1.
            An angle's interval surrounds its estimate, and so may pass the half turn.
        """
        return uncertainty.standard_errors(self._state, self._source(table, sequence, lengths), level, replicates, seed)

    def residuals(
        self, table: Any, *, seed: int | None = 0, sequence: Column = None, lengths: Lengths = None
    ) -> pd.DataFrame:
        """Forecast pseudo-residuals: where each value fell in its distribution, as a normal score.

        That distribution is given the rows before, and any columns of its own row on which the value depends. If the
        model is right, each column is independent standard normal draws. Counts, symbols and rounded values cover a
        range of scores, from which one is drawn. A missing value gives NaN, and scores stop at about ±8.
        """
        return checks.residuals(self._state, source_of(self._state, table, sequence, lengths, look_ahead=False), seed)

    def outliers(
        self, table: Any, threshold: float = 0.5, *, sequence: Column = None, lengths: Lengths = None
    ) -> pd.DataFrame:
        """The table's rows that are outliers, or hold one, with at least this probability.

        The column ``outlying`` names the attributes, or says "whole row", and ``probability`` is the highest of theirs.
        A model that allows no outliers finds none; `code_lengths` still shows its most surprising rows.
        """
        source = self._source(table, sequence, lengths)
        found = outliers.outliers(self._state, source, threshold)
        rows = source.table.iloc[found.index].rename(columns={name: f"input {name}" for name in found})
        return rows.assign(**{name: column.array for name, column in found.items()})

    def dwell_times(self, table: Any = None, *, sequence: Column = None, lengths: Lengths = None) -> pd.DataFrame:
        """How many rows a visit to each class lasts: the ``mean`` and ``sd`` under the model.

        With a table, also the number of ``visits`` on the most probable path, and their ``decoded mean``. That is rows
        over departures, so a visit that the end of its sequence cuts short does not bias it. Where no visit ends there
        is no duration to give, and it is NaN.
        """
        return checks.dwell_times(self._state, None if table is None else self._source(table, sequence, lengths))


def _unless_interrupted(state: State) -> Model:
    model = Model(state)
    if model.stopped == "interrupted":
        raise Interrupted(model)
    return model


def _frozen(array: np.ndarray) -> np.ndarray:
    copy = np.array(array)
    copy.flags.writeable = False
    return copy
