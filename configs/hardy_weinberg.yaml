# Under random mating, a person has 0, 1 or 2 copies of an allele whose frequency is theta.
#
# The MLE counts alleles. It is unbiased, and its variance theta (1 - theta) / (2 n) is the
# Cramér–Rao bound. Where the allele is recessive, only those with two copies can be told apart,
# and the square root of their share is all that there is to go on.
title: How much is lost when carriers cannot be seen?

model:
  - copies ~ categorical([(1 - theta)^2, 2 * theta * (1 - theta), theta^2])
params: {theta: [0.2, 0.5]}

sample_sizes: [50, 500]
replications: 100000
seed: 1

estimators:
  - mle
  - {name: recessive, formula: sqrt(mean(copies == 2)), target: theta}

claims:
  - unbiased(mle)
  - claim: variance(mle) / (theta * (1 - theta) / (2 * n)) == 1
    within: 0.05
  - mse(recessive) > 1.4 * mse(mle)
  - claim: bias(recessive) < 0
    when: n == 50
