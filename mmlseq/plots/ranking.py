"""The ROC curve of a score."""

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from mmlseq.ranking.roc import auc, roc_curve

__all__ = ["plot_roc"]


def plot_roc(scores: ArrayLike, labels: ArrayLike, ax: Axes | None = None, *, name: str = "") -> Axes:
    """Draw the ROC curve, with its exact AUC in the legend. Call again with the same axes to compare scores.

    Parameters
    ----------
    scores, labels : arrays of shape (rows,)
        As for `mmlseq.criticism.ranker.auc`.
    ax : Axes, optional
        By default, those of a new figure.
    name : str
        The score's name in the legend.

    Returns
    -------
    Axes
    """
    curve = roc_curve(scores, labels)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots()[1]
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    label = f"AUC {auc(scores, labels):.3f}  {name}".rstrip()
    ax.plot(curve["false_positive_rate"], curve["true_positive_rate"], label=label)
    ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    for text in ax.legend(loc="lower right").get_texts():
        text.set_parse_math(False)
    return ax
