"""`fit` shortens a simulation whose forecast turns out to be far too hopeful."""

from dataclasses import replace

import simstudy
from simstudy.api import fit_simulation, studies


def test_a_run_that_overruns_its_forecast_ends_as_a_run_of_fewer_replications(
    tmp_path, monkeypatch
):
    dry_run, data = studies.dry_run, [1.2, 0.4, 3.3, 2.1, 0.9, 1.7, 5.0, 2.6]

    def hopeful(*arguments, **options):
        return replace(dry_run(*arguments, **options), seconds=1e-15, fixed_seconds=0.0)

    monkeypatch.setattr(studies, "dry_run", hopeful)
    monkeypatch.setattr(fit_simulation, "SECONDS", 1e-9)  # which no real run can keep to
    fitted = simstudy.fit(data, "gamma", out=tmp_path, figures=False)
    assert any("so 20 were simulated" in each for each in fitted.remarks)
    assert fitted.table.equals(simstudy.fit(data, "gamma", replications=20).table)
