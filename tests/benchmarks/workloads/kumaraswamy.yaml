model:
  log_density: log(a * b) + (a - 1) * log(x) + (b - 1) * log(1 - x^a)
  support: [0, 1]
  bounds: {a: [0, inf], b: [0, inf]}
params: {a: 2, b: 3}
sample_sizes: [20, 200]
replications: 1000000
estimators: [mle]
