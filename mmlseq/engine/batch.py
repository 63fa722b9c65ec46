"""Arrays with a leading axis of models, so that rival hypotheses with one class count share every call."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np


class Batch:
    """For dataclasses whose fields are such arrays, further batches, or settings that all the models share."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, models: Any) -> Self:
        """Some of the models. An integer gives a batch of one."""
        chosen: Any = [models] if isinstance(models, int | np.integer) else models
        return type(self)(*[field[chosen] if isinstance(field, _BY_MODEL) else field for field in vars(self).values()])

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        fields = zip(*[vars(batch).values() for batch in batches], strict=True)
        return type(batches[0])(*map(_joined, fields))

    def updated(self, where: np.ndarray, other: Self) -> Self:
        """A copy with ``other``'s models at the marked places."""
        count = np.count_nonzero(where)
        if count in (0, len(where)):
            return other if count else self
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*[_updated(where, old, new) for old, new in pairs])

    def arrays(self) -> list[np.ndarray]:
        own = [field for field in vars(self).values() if isinstance(field, np.ndarray)]
        return own + [array for field in vars(self).values() if isinstance(field, Batch) for array in field.arrays()]


_BY_MODEL = (np.ndarray, Batch)


def _joined(fields: tuple[Any, ...]) -> Any:
    if isinstance(fields[0], np.ndarray):
        return np.concatenate(fields)
    return Batch.join(fields) if isinstance(fields[0], Batch) else fields[0]


def _updated(where: np.ndarray, old: Any, new: Any) -> Any:
    if isinstance(old, np.ndarray):
        return np.where(where, new.T, old.T).T
    return old.updated(where, new) if isinstance(old, Batch) else old
