"""The report's opening, in plain sentences: what was found, how sure it is, and what is still unexplained."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from mmlseq.base.display import counted
from mmlseq.base.sequences import Sequences
from mmlseq.engine.tables import TableSource
from mmlseq.model.model import Model
from mmlseq.plots.grouping import group_transitions
from mmlseq.regimes.describing import contrasts
from mmlseq.regimes.regimes import Regimes
from mmlseq.report import markup
from mmlseq.report.subject import Subject

_SURE = 0.9  # a membership
_CLOSE = 3.0  # nits, which are odds of 20 to 1
_LEAST_STAY = 0.2  # below this, a visit is nearly always one row
_MOST_NAMED = 4
_FAR = 3.0  # standard deviations, which 0.27% of normal values pass
_VERY_FAR = 5.0
_LEAST_AUTOCORRELATION = 0.1


def findings(subject: Subject) -> str:
    shown = subject.shown
    if isinstance(shown, Model):
        found = _classes_found(subject)
        count = _sureness_of_count(subject)
        shares = shown.abundances @ subject.palette.members
        stays = group_transitions(shown, subject.palette).diagonal() * shown.order
    else:
        found = _regimes_found(shown)
        count = _sureness_of_regimes(shown)
        shares = shown.summary()["share"].to_numpy()
        stays = 1 - 1 / shown.summary()["mean visit"].to_numpy()
    text = markup.paragraph(*found, heading="What was found.")
    if len(subject.palette.order) > 1:
        text += markup.key(_portraits(subject, shares, stays), subject.palette.group_colours)
    if wording := subject.model.wording:
        text += markup.paragraph(*wording, heading="What the model says besides.")
    if sure := [*count, *_sureness_of_rows(subject)]:
        text += markup.paragraph(*sure, heading="How sure it is.")
    return text + markup.paragraph(*_unexplained(subject), heading="What is still unexplained.")


def _regimes_found(regimes: Regimes) -> Iterator[str]:
    yield f"The rows fall into {counted(regimes.model.n_classes, 'class')}, which are hidden states."
    yield f"Those pass through {counted(regimes.n_regimes, 'regime')}."
    yield "A regime is a slower state, which is seldom left, and in which the classes follow one pattern."


def _classes_found(subject: Subject) -> Iterator[str]:
    model = subject.model
    classes = counted(model.n_classes, "class")
    if fitting := model.state.fitting:
        sequences = f" of {fitting.n_sequences:,} sequences" * (fitting.n_sequences > 1)
        yield f"The {fitting.n_rows:,} rows{sequences} fall into {classes}."
        if subject.given and subject.source.n_rows != fitting.n_rows:
            yield f"This page shows that model on another table, of {counted(subject.source.n_rows, 'row')}."
    else:
        yield f"This model of {classes} was stated, not fitted."
    yield "A class is a hidden state, in which the values have a distribution of their own."
    if model.n_classes > 1:
        yield f"Each row's class {'depends on' if model.order else 'is independent of'} that of the row before."
    if subject.palette.is_grouped:
        groups = counted(len(subject.palette.group_names), subject.palette.kind)
        yield f"The pictures gather related classes into {groups}, one to a colour."
    if fitting and model.stopped != "converged":
        yield f"Fitting stopped early ({model.stopped}), so a better model may exist."


def _portraits(subject: Subject, shares: np.ndarray, stays: np.ndarray) -> Iterator[str]:
    palette = subject.palette
    phrases = _traits(subject)
    for group, label in enumerate(palette.group_labels):
        text = f"{label} ({counted(np.sum(palette.groups == group), 'class')})" if palette.is_grouped else label
        text += f" has {_percent(shares[group])} of the rows"
        if _LEAST_STAY < stays[group] < 1:
            text += f", in visits of about {_rounded(1 / (1 - stays[group]), 2)} rows"
        yield f"{text}: {phrases[group]}." if phrases.get(group) else f"{text}."


def _traits(subject: Subject) -> dict[int, str]:
    """What sets each group's rows apart from the others."""
    if not isinstance(subject.shown, Model):
        return subject.shown.summary()["set apart by"].to_dict()
    if subject.given is None:
        return {}
    source = TableSource.of(subject.classified.table)
    groups = subject.group_memberships.argmax(1)
    return {group: ", ".join(contrasts(subject.model.state, source, groups == group)) for group in np.unique(groups)}


def _sureness_of_count(subject: Subject) -> Iterator[str]:
    model = subject.model
    if not model.state.fitting:
        return
    own = model.message_length.total
    lengths = model.history.groupby("n_classes")["length"].min().to_dict()
    for n, rival in subject.rivals.items():
        lengths[n] = min(rival.message_length.total, lengths.get(n, math.inf))
    lengths.pop(model.n_classes, None)
    excesses = {n: length - own for n, length in lengths.items()}
    yield from _against_rivals("class", model.n_classes, excesses, searched=bool(subject.rivals))
    if min(excesses.values(), default=0) < 0:
        yield "The command “mmlseq counts”, or best_by_count in Python, searches each count in turn."


def _sureness_of_regimes(regimes: Regimes) -> Iterator[str]:
    excesses = regimes.lengths.drop(regimes.n_regimes, errors="ignore") - regimes.message_length.total
    return _against_rivals("regime", regimes.n_regimes, excesses.to_dict(), searched=False)


def _against_rivals(noun: str, own: int, excesses: dict[int, float], searched: bool) -> Iterator[str]:
    """``excesses`` has the further nits at each other count."""
    if not excesses:
        return
    count = min(excesses, key=excesses.__getitem__)
    rival = counted(count, noun)
    nits = f"{_rounded(abs(excesses[count]), 2)} nits"
    yield "Models are judged by the length of a message that states the model and then the data, in nits."
    if excesses[count] < 0:
        yield f"{'More' if count > own else 'Fewer'} than {counted(own, noun)} would shorten it by at least {nits}."
    elif excesses[count] < _CLOSE:
        yield f"The count is uncertain: with {rival}, the message is only {nits} longer."
    elif searched:
        yield f"The count is clear: the next best, {rival}, needs {nits} more, and 3 nits are odds of 20 to 1."
    else:
        yield f"The next best that the search met, {rival}, needed {nits} more; a longer search may narrow that."


def _sureness_of_rows(subject: Subject) -> Iterator[str]:
    if subject.given and len(subject.palette.group_names) > 1:
        share = np.mean(subject.group_memberships.max(1) >= _SURE)
        yield f"For {_percent(share)} of the rows, one {subject.palette.kind} has a probability of {_SURE} or more."


def _unexplained(subject: Subject) -> Iterator[str]:
    if subject.given is None:
        yield "The model was not checked, since the report was made without the data."
        return
    residuals = subject.residuals
    rows = subject.checked
    runs = Sequences.of(rows.table, subject.model.state.sequence_column(rows.sequence, rows.lengths), rows.lengths)
    remembering = [name for name, z in residuals.items() if _remembers(runs.group(z.to_numpy()), runs)]
    extreme = [name for name, z in residuals.items() if _has_extremes(z.dropna().to_numpy())]
    if remembering:
        yield f"The errors in {_some(remembering)} still depend on the row before, so the model misses some memory."
    if extreme:
        yield f"There are more extreme values of {_some(extreme)} than the model expects."
    if not (remembering or extreme):
        yield "The checks find no memory that the model misses, and no excess of extreme values."


def _remembers(z: np.ndarray, runs: Sequences) -> bool:
    pairs = pd.DataFrame({"now": z[1:], "before": z[:-1]})[~runs.first_rows()[1:]].dropna()
    return len(pairs) > 10 and abs(pairs.corr().iat[0, 1]) > max(_FAR / math.sqrt(len(pairs)), _LEAST_AUTOCORRELATION)


def _has_extremes(z: np.ndarray) -> bool:
    expected = 0.0027 * len(z)
    many = np.count_nonzero(np.abs(z) > _FAR) > 2 * expected + _FAR * math.sqrt(expected) + 1
    return bool(many or np.count_nonzero(np.abs(z) > _VERY_FAR) > 2)


def _some(names: list[Hashable]) -> str:
    rest = [counted(len(names) - _MOST_NAMED, "other column")] * (len(names) > _MOST_NAMED)
    return _and([*map(str, names[:_MOST_NAMED]), *rest])


def _and(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.02 or share == 0 else f"{100 * share:.1g}%"


def _rounded(number: float, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):z,.12g}"
