"""Binomial counts have the estimators of a coin, since their total counts n · trials tosses."""

from simstudy.distributions import binomial
from simstudy.models._of_distribution import model_of
from simstudy.models.bernoulli import ESTIMATORS

MODEL = model_of(binomial.DISTRIBUTION, ESTIMATORS)
