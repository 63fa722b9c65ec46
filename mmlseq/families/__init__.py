"""The distributions that an attribute can have within a class, one to a file."""

from mmlseq.families.categorical import Categorical
from mmlseq.families.family import Family, Features
from mmlseq.families.gaussian import Gaussian
from mmlseq.families.poisson import Poisson
from mmlseq.families.von_mises import VonMises

__all__ = ["Categorical", "Family", "Features", "Gaussian", "Poisson", "VonMises"]
