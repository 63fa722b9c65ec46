"""The report's opening, in plain sentences: what was found, how sure it is, and what is still unexplained."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from mmlseq.base.coding import TINY
from mmlseq.base.display import counted
from mmlseq.base.sequences import Sequences
from mmlseq.families.columns import numbers
from mmlseq.families.scale import Scale
from mmlseq.plots.grouping import group_transitions
from mmlseq.report import markup
from mmlseq.report.subject import Subject

_SURE = 0.9  # a membership
_CLOSE = 3.0  # nits, which are odds of 20 to 1
_LEAST_STAY = 0.2  # below this, a visit is nearly always one row
_MOSTLY = (0.1, 0.9)
_MOST_ROWS = 100_000  # that are looked at for a class's traits
_MOST_TRAITS = 2
_LEAST_CONTRAST = 0.3  # standard deviations, or the like
_MOST_NAMED = 4
_FAR = 3.0  # standard deviations, which 0.27% of normal values pass
_VERY_FAR = 5.0
_LEAST_AUTOCORRELATION = 0.1


def findings(subject: Subject) -> str:
    found = markup.paragraph(*_what_was_found(subject), heading="What was found.")
    found += markup.key(_portraits(subject), subject.palette.group_colours) * (subject.model.n_classes > 1)
    if wording := subject.model.wording:
        found += markup.paragraph(*wording, heading="What the model says besides.")
    if sure := [*_sureness_of_count(subject), *_sureness_of_rows(subject)]:
        found += markup.paragraph(*sure, heading="How sure it is.")
    return found + markup.paragraph(*_unexplained(subject), heading="What is still unexplained.")


def _what_was_found(subject: Subject) -> Iterator[str]:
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
        groups = counted(len(subject.palette.group_names), "group" if subject.palette.shapes is None else "letter")
        yield f"The pictures gather related classes into {groups}, one to a colour."
    if fitting and model.stopped != "converged":
        yield f"Fitting stopped early ({model.stopped}), so a better model may exist."


def _portraits(subject: Subject) -> Iterator[str]:
    model = subject.model
    palette = subject.palette
    stays = group_transitions(model, palette).diagonal()
    for group, label in enumerate(palette.group_labels):
        members = palette.groups == group
        text = f"{label} ({counted(members.sum(), 'class')})" if palette.is_grouped else label
        text += f" has {_percent(model.abundances[members].sum())} of the rows"
        if model.order and _LEAST_STAY < stays[group] < 1:
            text += f", in visits of about {_rounded(1 / (1 - stays[group]), 2)} rows"
        traits = _traits(subject, group) if subject.given else []
        yield f"{text}. It stands out by {_and(traits)}." if traits else f"{text}."


def _traits(subject: Subject, group: int) -> list[str]:
    """What most sets a group's rows apart from all the rows."""
    rows = slice(None, None, len(subject.group_memberships) // _MOST_ROWS + 1)
    weights = subject.group_memberships[rows, group]
    contrasts = []
    for attribute in subject.model.state.layout.attributes:
        for column in attribute.columns:
            cells = subject.classified.table[column].iloc[rows]
            present = cells.notna().to_numpy()
            if weights[present].sum() > 0.5:
                contrasts.append(_contrast(column, attribute.scale, cells[present], weights[present]))
    strongest = sorted(contrasts, reverse=True)[:_MOST_TRAITS]
    return [words for size, words in contrasts if (size, words) in strongest and size > _LEAST_CONTRAST]


def _contrast(column: Hashable, scale: Scale, cells: pd.Series, weights: np.ndarray) -> tuple[float, str]:
    """How much the weighted values differ from all of them, and in what way."""
    weights = weights / weights.sum()
    if not scale.numeric:
        codes, symbols = pd.factorize(cells)
        own = np.bincount(codes, weights)
        usual = np.bincount(codes) / len(codes)
        most = (own - usual).argmax()
        return 2 * (own - usual)[most], f"{column} = {symbols[most]} in {own[most]:.0%} (overall {usual[most]:.0%})"
    values = numbers(cells)
    if scale.circular:
        points = np.exp(2j * math.pi * values / scale.turn)
        centre = weights @ points
        angle = np.angle(centre)
        direction = f"{math.degrees(angle):z.0f}°" if scale.unit == "degrees" else f"{angle:z.2f} radians"
        words = "near" if abs(centre) > 0.6 else "spread widely about"
        return 2 * abs(centre - points.mean()), f"{column} {words} {direction}"
    # Ranks and quantiles, since a long tail would swamp means and standard deviations.
    shift = (weights @ rankdata(values) / (len(values) + 1) - 0.5) * math.sqrt(12)
    own = np.quantile(values, _MOSTLY, weights=weights, method="inverted_cdf")
    usual = np.quantile(values, _MOSTLY, method="inverted_cdf")
    widening = math.log((np.ptp(own) + TINY) / (np.ptp(usual) + TINY))
    figures = f"(mostly {_span(*own)}; overall {_span(*usual)})"
    if abs(shift) > min(abs(widening), _LEAST_CONTRAST):
        return abs(shift), f"{'high' if shift > 0 else 'low'} {column} {figures}"
    return min(abs(widening), 1), f"{'variable' if widening > 0 else 'steady'} {column} {figures}"


def _span(low: float, high: float) -> str:
    """The ends, to the second digit of their distance."""
    if low == high:
        return _rounded(low, 6)
    decimals = 1 - math.floor(math.log10(high - low))
    return " to ".join(_rounded(round(end, decimals), 12) for end in (low, high))


def _sureness_of_count(subject: Subject) -> Iterator[str]:
    model = subject.model
    if not model.state.fitting:
        return
    own = model.message_length.total
    lengths = model.history.groupby("n_classes")["length"].min().to_dict()
    for n, rival in subject.rivals.items():
        lengths[n] = min(rival.message_length.total, lengths.get(n, math.inf))
    lengths.pop(model.n_classes, None)
    if not lengths:
        return
    count = min(lengths, key=lengths.__getitem__)
    excess = lengths[count] - own
    nits = f"{_rounded(abs(excess), 2)} nits"
    yield "Models are judged by the length of a message that states the model and then the data, in nits."
    if excess < 0:
        more = "More" if count > model.n_classes else "Fewer"
        yield f"{more} classes than these give a shorter message, by at least {nits}, so this count is not the best."
        yield "The command “mmlseq counts”, or best_by_count in Python, searches each count in turn."
    elif excess < _CLOSE:
        yield f"The count is uncertain: with {counted(count, 'class')}, the message is only {nits} longer."
    elif subject.rivals:
        yield f"The count is clear: the next best, {count}, needs {nits} more, and 3 nits are odds of 20 to 1."
    else:
        yield f"The next best count that the search met, {count}, needed {nits} more; a longer search may narrow that."


def _sureness_of_rows(subject: Subject) -> Iterator[str]:
    if subject.given and subject.model.n_classes > 1:
        share = np.mean(subject.group_memberships.max(1) >= _SURE)
        kind = str(subject.palette.group_names.name)
        yield f"For {_percent(share)} of the rows, one {kind} has a probability of {_SURE} or more."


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
