"""The area under the ROC curve, and the curve, by which any scores can be judged."""

from mmlseq.ranking.roc import auc, roc_curve

__all__ = ["auc", "roc_curve"]
