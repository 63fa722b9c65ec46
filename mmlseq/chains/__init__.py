"""Mixtures of Markov chains: classes of whole sequences of symbols."""
