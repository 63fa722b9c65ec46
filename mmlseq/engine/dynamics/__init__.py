"""How classes start and follow each other, one kind to a file."""

from mmlseq.engine.dynamics.durations import Durations
from mmlseq.engine.dynamics.dynamics import Dynamics, HiddenChain
from mmlseq.engine.dynamics.independent import Independent
from mmlseq.engine.dynamics.markov import Markov

__all__ = ["Durations", "Dynamics", "HiddenChain", "Independent", "Markov"]
