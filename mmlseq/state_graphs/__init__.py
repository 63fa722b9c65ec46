"""Hidden Markov models of symbols whose states and arrows are named, or grown."""
