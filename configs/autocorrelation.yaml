# Your own model and estimator, from the Python file beside this one. Statements give independent
# rows, so a time series needs Python.
#
# When neighbours are correlated, the usual standard error of the mean is too small. The means of
# long stretches are nearly independent, and give an interval that holds.
title: Does the usual interval cover the mean of a correlated series?

model: autocorrelation.py:simulate
params:
  mean: 10          # a numeric param is also the truth of the target with its name
  rho: [0, 0.3, 0.6]
sample_sizes: 100
replications: 2000

estimators:
  - mean
  - {use: "autocorrelation.py:batch_means", target: mean}

claims:
  - same(mean, batch_means)
  - claim: coverage(mean) < 0.9
    when: rho > 0
  - coverage(batch_means) > 0.9
