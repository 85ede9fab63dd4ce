# What does a Monte Carlo likelihood cost?
#
# Each count is Poisson with its own hidden rate, so its probability is an integral. `mle` takes
# the integral by quadrature. `simulated_mle` averages over random draws of the rate: that average
# is unbiased, but its log is not, and more data do not make up for too few draws.
title: How many draws does a simulated likelihood need?

model: poisson_lognormal
params: {mu: 1, sigma: 0.8}

sample_sizes: [50, 200]
replications: 2000
seed: 1

estimators:
  - mle
  - {use: simulated_mle, draws: [3, 30]}
  - moments

claims:
  - bias(simulated_mle_3.mu) > 0.1
  - bias(simulated_mle_3.mu) > bias(simulated_mle_30.mu)
  - bias(simulated_mle_30.mu) > bias(mle.mu)
  - coverage(simulated_mle_3.mu) < 0.8
  - mse(mle.sigma) < mse(moments.sigma)
