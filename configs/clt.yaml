# Do sample means turn normal, whatever the distribution?
#
# The central limit theorem needs a finite variance. Means of skewed data do turn normal. The mean
# of n Cauchy draws has the same distribution as a single draw, however large n is.
title: Do sample means turn normal, whatever the distribution?

scenarios:
  - {name: skewed, model: exponential, params: {rate: 1}}
  - name: cauchy
    model: cauchy
    params: {loc: 0, scale: 1}
    truth: {mean: loc}   # a Cauchy distribution has no mean, so judge against its centre

sample_sizes: [2, 10, 100, 1000]
replications: 3e4
seed: 1

estimators: [mean, median]

claims:
  - claim: asymptotically_normal(mean)
    when: scenario == skewed
  - claim: skewness(mean) == 2 / sqrt(n)   # the skew fades, slowly
    when: scenario == skewed and n >= 10
    within: 0.2
  - claim: asymptotically_normal(mean)     # the folk version: "whatever the distribution"
    expect: refuted
  - claim: rate(mean) == 0                 # more Cauchy data do not help the mean at all
    when: scenario == cauchy
    within: 0.1
  - asymptotically_normal(median)          # the median turns normal in both

figures:
  - {kind: distributions, name: slide, standardize: true, estimators: mean, width: slide}
  - default
