model: scipy.hypsecant
params: {loc: 1, scale: 2}
sample_sizes: [20, 200]
replications: 1000000
estimators: [mle]
