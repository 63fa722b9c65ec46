"""A scikit-learn estimator over `mmlseq.fit`. It needs the ``sklearn`` extra."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, DensityMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mmlseq.base.errors import InputError, notify
from mmlseq.families import Family
from mmlseq.model.fitting import fit

__all__ = ["SequenceMixture"]

_GROUPS = "<groups>"


class SequenceMixture(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DensityMixin, BaseEstimator):
    """Classes of sequential rows, found by Minimum Message Length.

    Say which rows form a sequence with a ``sequence`` column, or by passing ``groups=`` (an id for each row) or
    ``lengths=`` to each method. With none of them, the rows are one sequence. Splitters hand over ``groups`` only if
    scikit-learn's metadata routing is on. `score` is a mean over the rows.

    Parameters
    ----------
    n_classes, attributes, sequence, plain, order, max_classes, threads, time_limit
        As for `mmlseq.fit`.
    random_state : int, RandomState or None
        The search's seed.

    Attributes
    ----------
    model_ : Model
        The fitted model, with all its methods.
    n_classes_ : int
    message_length_ : float
        In nits.
    """

    # With metadata routing on, groups reach these methods without being asked for.
    __metadata_request__fit = __metadata_request__score = {"groups": True}
    __metadata_request__predict = __metadata_request__predict_proba = __metadata_request__transform = {"groups": True}

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        attributes: Mapping[Any, Family | None] | None = None,
        sequence: Hashable | None = None,
        plain: bool | None = None,
        order: int | None = None,
        max_classes: int | None = None,
        random_state: Any = 0,
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.attributes = attributes
        self.sequence = sequence
        self.plain = plain
        self.order = order
        self.max_classes = max_classes
        self.random_state = random_state
        self.threads = threads
        self.time_limit = time_limit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, lengths: ArrayLike | None = None) -> Self:
        """Find the classes. ``y`` is ignored. Run lengths in its place, too few for the rows, are an error."""
        table, sequences = self._prepare(X, y, groups, lengths, reset=True)
        attributes = self.attributes
        seed = self.random_state
        if attributes is None:
            attributes = {column: None for column in table if column not in (self.sequence, _GROUPS)}
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.model_ = fit(
            table,
            attributes,
            **sequences,
            plain=self.plain,
            order=self.order,
            n_classes=self.n_classes,
            max_classes=self.max_classes,
            seed=int(seed),
            threads=self.threads,
            time_limit=self.time_limit,
            progress=False,
        )
        self.n_classes_ = self._n_features_out = self.model_.n_classes
        self.message_length_ = self.model_.message_length.total
        return self

    def predict(self, X: Any, *, groups: Any = None, lengths: ArrayLike | None = None) -> np.ndarray:
        """The most probable path of classes."""
        table, sequences = self._prepare(X, None, groups, lengths)
        return np.array(self.model_.decode(table, **sequences))

    def predict_proba(self, X: Any, *, groups: Any = None, lengths: ArrayLike | None = None) -> np.ndarray:
        """(rows, classes) memberships, given the whole of each sequence."""
        table, sequences = self._prepare(X, None, groups, lengths)
        return np.array(self.model_.memberships(table, **sequences))

    def transform(self, X: Any, *, groups: Any = None, lengths: ArrayLike | None = None) -> np.ndarray:
        """The memberships, as features for a later step."""
        return self.predict_proba(X, groups=groups, lengths=lengths)

    def fit_predict(self, X: Any, y: Any = None, *, groups: Any = None, lengths: ArrayLike | None = None) -> np.ndarray:
        """Fit, and return each row's class on the most probable path."""
        return self.fit(X, y, groups=groups, lengths=lengths).predict(X, groups=groups, lengths=lengths)

    def fit_transform(self, X: Any, y: Any = None, *, groups: Any = None, lengths: ArrayLike | None = None) -> Any:
        return self.fit(X, y, groups=groups, lengths=lengths).transform(X, groups=groups, lengths=lengths)

    def score(
        self, X: Any, y: Any = None, *, groups: Any = None, lengths: ArrayLike | None = None, sample_weight: None = None
    ) -> float:
        """The mean log density of a row, given the rows before it. ``sample_weight`` must be None."""
        if sample_weight is not None:
            raise InputError("the rows of a sequence cannot be weighted")
        table, sequences = self._prepare(X, y, groups, lengths)
        return self.model_.log_likelihood(table, **sequences) / len(table)

    def _prepare(
        self, X: Any, y: Any, groups: Any, lengths: ArrayLike | None, reset: bool = False
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The table, and the keywords that divide it into sequences."""
        if not reset:
            check_is_fitted(self)
        framed = isinstance(X, pd.DataFrame)
        checks = {} if framed else {"ensure_all_finite": "allow-nan", "dtype": None if self.attributes else "numeric"}
        table = pd.DataFrame(validate_data(self, X, reset=reset, skip_check_array=framed, **checks), copy=False)
        if reset:
            self._columns = table.columns
        table = table.set_axis(self._columns, axis=1).infer_objects()
        _refuse_lengths(y, table)
        if groups is not None:
            if lengths is not None or np.shape(groups) != (len(table),):
                raise InputError("groups must hold one id for each row, and cannot be given with lengths")
            return table.assign(**{_GROUPS: np.asarray(groups)}), {"sequence": _GROUPS}
        if lengths is None and self.sequence is not None:
            return table, {"sequence": self.sequence}
        if lengths is None and not reset and self.model_.sequence == _GROUPS and self.model_.state.uses_order:
            notify("fitted with groups= but called without, so the rows are taken as one sequence")
        return table, {"lengths": [len(table)] if lengths is None else lengths}


def _refuse_lengths(y: Any, table: pd.DataFrame) -> None:
    """hmmlearn takes run lengths as its second argument. Whatever has an entry for each row is a true ``y``."""
    try:
        check_consistent_length(table, y)
    except (TypeError, ValueError):
        raise InputError(
            "the second argument is y, which is ignored; give run lengths by name, as lengths=lengths"
        ) from None
