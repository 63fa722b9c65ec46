"""What a regression's priors need to know of the columns that it is given."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from mmlseq.base.errors import notify
from mmlseq.engine.drivers import NO_DRIVERS, Drivers
from mmlseq.engine.inputs import columns_of
from mmlseq.families import Categorical, Family, Gaussian
from mmlseq.families.columns import Survey
from mmlseq.families.dependent import Dependent, given_column
from mmlseq.families.regression import is_rich
from mmlseq.families.scale import Scale


class Scales:
    """``survey`` and ``dtypes`` are a source's. Each column is surveyed only once."""

    def __init__(self, survey: Callable[[Any], dict[Hashable, list[Survey]]], dtypes: pd.Series) -> None:
        self._survey = survey
        self._dtypes = dtypes
        self._surveys: dict[Hashable, Survey] = {}
        self._kinds: dict[Hashable, Any] = {}

    def look_at(self, columns: Iterable[Hashable], families: Mapping[Hashable, Any]) -> tuple[dict, dict]:
        """Surveys of these columns, and a family for each that holds symbols or angles.

        A column that no attribute describes holds symbols unless it holds numbers.
        """
        surveys = self._surveys
        kinds = self._kinds
        owners = {column: family for name, family in families.items() for column in columns_of(name)}
        asked: dict[Hashable, Family] = {}
        for column in columns:
            if column in surveys:
                continue
            if column in owners and (Scale.of(owners[column]).circular or not Scale.of(owners[column]).numeric):
                surveys[column] = Survey()
                kinds[column] = owners[column]
            else:
                symbols = (
                    column not in owners and column in self._dtypes.index and self._dtypes[column].kind not in "fiu"
                )
                asked[column] = Categorical() if symbols else Gaussian()
        if not asked:
            return surveys, kinds
        for column, found in self._survey(asked).items():
            surveys[column] = found[0]
            if isinstance(asked[column], Categorical):
                kinds[column] = asked[column].adapt(found)
        return surveys, kinds

    def applied_to(self, families: Mapping[Hashable, Family]) -> dict[Hashable, Family]:
        """The families, which must be adapted, with the scales of any regressions among them."""
        rich = {name: family for name, family in families.items() if isinstance(family, Dependent) and is_rich(family)}
        given = [given_column(item) for family in rich.values() for item in family.given]
        hidden = {term.column for family in rich.values() for term in family.terms or () if term.form == "offset"}
        surveys, kinds = self.look_at([*rich, *(column for column in given if column not in hidden)], families)
        return dict(families) | {name: family.scaled_to(surveys[name], surveys, kinds) for name, family in rich.items()}

    def drivers(self, transitions: Sequence[Any], starts: Sequence[Any]) -> Drivers:
        """The terms of the covariates that are given for the transitions and for the starts."""
        if not transitions and not starts:
            return NO_DRIVERS
        columns = list(dict.fromkeys(map(given_column, [*transitions, *starts])))
        surveys, kinds = self.look_at(columns, {})
        for column in columns:
            if len(surveys[column].distinct) < 2:
                notify(f"the covariate {column!r} never varies, so it can have no effect")
        return Drivers.given(transitions, starts, kinds).scaled_to(surveys)

    def rescaled(self, drivers: Drivers) -> Drivers:
        numeric = [term.column for term in drivers.terms if term.levels is None]
        return drivers.scaled_to(defaultdict(Survey, self.look_at(numeric, {})[0]))
