"""This package has Bayes nets of discrete nodes: the model, and the graph that it reads."""

MODELS = ("bayes_net",)
