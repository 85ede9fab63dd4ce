model:
  log_density: log(alpha * rate * (1 - exp(-rate * x))^(alpha - 1) * exp(-rate * x))
  support: [0, inf]
  bounds: {alpha: [0, inf], rate: [0, inf]}
params: {alpha: 2, rate: 0.5}
sample_sizes: [20, 200]
replications: 1500000
estimators: [mle]
