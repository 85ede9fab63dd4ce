model:
  log_density: log(a * b^2 / (b + 1) * (1 + x^a) * x^(a - 1) * exp(-b * x^a))
  support: [0, inf]
  bounds: {a: [0, inf], b: [0, inf]}
params: {a: 1.5, b: 0.8}
sample_sizes: [20, 200]
replications: 1500000
estimators: [mle]
