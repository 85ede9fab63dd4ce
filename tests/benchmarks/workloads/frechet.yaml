model:
  log_density: log(alpha / s * (x / s)^(-1 - alpha) * exp(-(x / s)^(-alpha)))
  support: [0, inf]
  bounds: {alpha: [0, inf], s: [0, inf]}
params: {alpha: 2.5, s: 3}
sample_sizes: [20, 200]
replications: 2000000
estimators: [mle]
