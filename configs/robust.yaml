# The mean is the best estimate of the centre of normal data, and a poor one when a few
# observations are wild. Estimators that rest on order lose little in the first case and gain much
# in the second.
title: What does robustness cost, and what does it buy?

scenarios:
  - {name: normal, model: normal, params: {mu: 0, sigma: 1}}
  - name: outliers   # one observation in ten has five times the spread
    model: gaussian_mixture
    params: {weights: [0.9, 0.1], means: [0, 0], sigmas: [1, 5]}

sample_sizes: [10, 30, 100]
replications: 2e4

estimators:   # both distributions are symmetric, so all four estimate the same centre
  - mean
  - {use: median, target: mean}
  - {use: trimmed_mean, cut: 0.1}
  - {use: hodges_lehmann, target: mean}   # the median of the averages of all pairs

claims:
  - claim: mse(mean) < mse(hodges_lehmann) < mse(median)
    when: scenario == normal
  - claim: relative_efficiency(median) == 2 / pi
    when: scenario == normal and n == 100
    within: 0.04
  - claim: relative_efficiency(hodges_lehmann) == 3 / pi
    when: scenario == normal and n == 100
    within: 0.02
  - claim: mse(trimmed_mean) < mse(median) < mse(mean)
    when: scenario == outliers and n >= 30
