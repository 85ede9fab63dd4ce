model:
  log_density: log(a) + b * x - a / b * (exp(b * x) - 1)
  support: [0, inf]
  bounds: {a: [0, inf], b: [0, inf]}
params: {a: 0.01, b: 0.5}
sample_sizes: [20, 200]
replications: 1000000
estimators: [mle]
