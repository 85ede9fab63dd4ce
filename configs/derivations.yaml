# Are the textbook's formulas really the maxima?
#
# A course derives each MLE by setting a derivative to 0. Here the likelihood is climbed
# numerically instead, from a start that knows nothing of the answer, and `same` checks that the
# two agree in every replication.
title: Does maximising the likelihood give the textbook's formulas?

scenarios:
  - {name: coin, model: bernoulli, params: {p: 0.3}}            # heads / n
  - {name: gaussian, model: normal, params: {mu: 1, sigma: 2}}  # the mean, and the sd over n
  - {name: die, model: multinomial, params: {probs: [0.1, 0.2, 0.3, 0.4]}}  # counts / n
    # The die's search keeps to sum(probs) == 1 with a Lagrange multiplier.

sample_sizes: [5, 20, 100]
replications: 1000
seed: 1

estimators:
  - {name: textbook, use: mle}
  - {name: numerical, use: mle, numerical: true}

claims:
  - same(numerical, textbook)
