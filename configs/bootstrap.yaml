# The bootstrap treats the sample as the population, and draws from it again to see how much an
# estimate varies. A small sample of skewed data has usually missed the long tail, so its
# intervals are too short. The jackknife leaves out each observation in turn, to estimate bias.
title: Does the bootstrap's 95% interval cover the mean of skewed data?

model: exponential
params: {rate: 1}

sample_sizes: [10, 30, 100]
replications: 5000   # each is resampled 999 times

estimators:
  - {name: percentile, use: bootstrap, of: mean, interval: percentile}
  - {name: basic, use: bootstrap, of: mean, interval: basic}
  - {name: bca, use: bootstrap, of: mean, interval: bca}   # corrects for skew
  - mle                                                    # of the rate: 1 / mean(x)
  - {use: jackknife, of: mle}

claims:
  - claim: coverage(percentile) < 0.95
    when: n <= 30
  - claim: coverage(basic) < coverage(percentile)
    when: n <= 30
  - claim: coverage(bca) > coverage(basic)
    when: n <= 30
  - claim: coverage(percentile) > 0.91   # the shortfall fades as n grows
    when: n == 100
  - claim: abs(bias(jackknife)) < abs(bias(mle))
    when: n == 10
