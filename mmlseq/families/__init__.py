"""The distributions that an attribute can have within a class, one to a file or folder."""

from mmlseq.families.bivariate_von_mises.family import BivariateVonMises
from mmlseq.families.categorical import Categorical
from mmlseq.families.family import Family, Features
from mmlseq.families.gamma import Gamma
from mmlseq.families.gaussian import Gaussian
from mmlseq.families.inputs import Given, Input
from mmlseq.families.log_normal import LogNormal
from mmlseq.families.multivariate_gaussian.family import MultivariateGaussian
from mmlseq.families.negative_binomial import NegativeBinomial
from mmlseq.families.poisson import Poisson
from mmlseq.families.student_t import StudentT
from mmlseq.families.terms import Cycle
from mmlseq.families.von_mises import VonMises

__all__ = [
    "BivariateVonMises",
    "Categorical",
    "Cycle",
    "Family",
    "Features",
    "Gamma",
    "Gaussian",
    "Given",
    "Input",
    "LogNormal",
    "MultivariateGaussian",
    "NegativeBinomial",
    "Poisson",
    "StudentT",
    "VonMises",
]
