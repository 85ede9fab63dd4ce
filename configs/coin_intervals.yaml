# A 95% interval should hold the true p in 95% of samples. For a coin none does so exactly,
# because the number of heads is whole. The theory column has each interval's exact coverage.
title: Do 95% intervals for a proportion cover 95% of the time?

model: bernoulli
params:
  p: {from: 0.01, to: 0.99, step: 0.01}

sample_sizes: 30
replications: 1e4

estimators:
  - {name: wald, use: mle, interval: wald}   # p ± 1.96 sqrt(p (1 - p) / n), as first taught
  - {name: wilson, use: mle, interval: wilson}
  - {name: agresti_coull, use: mle, interval: agresti_coull}
  - {name: jeffreys, use: mle, interval: jeffreys}
  - {name: clopper_pearson, use: mle, interval: clopper_pearson}

measures:
  too_low: mean(upper < truth)        # the share of intervals that lie wholly below p

claims:
  - claim: coverage(wald) >= 0.95
    expect: refuted
  - claim: coverage(wald) < 0.85      # with no heads, Wald's interval is the single point 0
    when: p <= 0.05
  - claim: too_low(wald) > 0.15       # so it misses on one side
    when: p <= 0.05
  - coverage(agresti_coull) > 0.9     # about two more heads and two more tails repair it
  - claim: coverage(clopper_pearson) >= 0.95   # this one never falls short
    within: 0.015
  - interval_width(clopper_pearson) > interval_width(wilson)   # and is wider for it

figures:
  kinds: [coverage, interval_width]
  x: p
  facets: [estimator]
