"""Censored survival times, and two estimators of a treatment's log hazard ratio."""

import numpy as np
import pandas as pd
from statsmodels.duration.hazard_regression import PHReg

from simstudy import Estimate


def simulate(rng, n, log_hr, shape, follow_up):
    """A two-arm trial with Weibull times, censored uniformly up to the end of follow-up."""
    treated = np.arange(n) % 2
    time = (rng.exponential(size=n) / np.exp(log_hr * treated)) ** (1 / shape)
    censored = rng.uniform(0, follow_up, n)
    return pd.DataFrame(
        {"time": np.minimum(time, censored), "event": time <= censored, "treated": treated}
    )


def cox(trial):
    """Cox's partial likelihood, which leaves the baseline hazard free."""
    fit = PHReg(trial.time.to_numpy(), trial[["treated"]].to_numpy(), trial.event.to_numpy()).fit()
    return {"log_hr": Estimate(fit.params[0], fit.bse[0])}


def constant_hazard(trial):
    """The exponential model: events per unit of time in each arm."""
    events = np.bincount(trial.treated, trial.event)
    rates = events / np.bincount(trial.treated, trial.time)
    return {"log_hr": Estimate(np.log(rates[1] / rates[0]), np.sqrt(np.sum(1 / events)))}
