# The MLE of a function of a param is that function of the MLE. Here it is the chance of a count of
# 0. Invariance does not carry unbiasedness along: the MLE is too large. Conditioning the crude
# share of zeros on the total (Rao and Blackwell) gives the best unbiased estimator, and even that
# stays above the Cramér–Rao bound.
title: How should the chance of no event be estimated from Poisson counts?

model: poisson
params: {rate: 2}
truth: {p0: exp(-rate)}

sample_sizes: [3, 5, 10, 30]
replications: 1e5

estimators:
  - {use: mle, target: p0}
  - {name: by_hand, formula: exp(-mean(x)), target: p0}
  - {name: zeros, formula: mean(x == 0), target: p0}
  - {name: rao_blackwell, formula: (1 - 1 / n)^sum(x), target: p0}

claims:
  - same(mle, by_hand)
  - bias(mle) == exp(n * rate * (exp(-1 / n) - 1)) - exp(-rate)
  - unbiased(zeros)
  - unbiased(rao_blackwell)
  - variance(rao_blackwell) == exp(-2 * rate) * (exp(rate / n) - 1)
  - variance(rao_blackwell) < variance(zeros)
  - {claim: efficiency(rao_blackwell) < 1, when: n <= 10}
