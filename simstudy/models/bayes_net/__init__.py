"""Bayes nets of discrete nodes: the model, and the graph that it reads from a config."""

MODELS = ("bayes_net",)
