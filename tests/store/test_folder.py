import pandas as pd
import pytest

import simstudy
from simstudy import InputError

CONFIG = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [4, 9]}


def run(folder, **keys):
    return simstudy.run(CONFIG | keys, folder, figures=False)


def flip(at):
    return lambda content: content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda content: b"", lambda content: content[:-50], flip(10), flip(900), flip(-30)]
)
def test_a_damaged_file_is_noticed_and_recomputed(tmp_path, damage):
    expected = run(tmp_path).summary
    victim = min(tmp_path.glob("estimates/*/*.arrow"))
    victim.write_bytes(damage(victim.read_bytes()))
    loaded = simstudy.load(tmp_path)
    assert "damaged" in loaded.remarks[0] and loaded.findings.partial
    again = run(tmp_path)
    assert "1 damaged" in again.remarks[0]
    pd.testing.assert_frame_equal(again.summary, expected, check_exact=True)


def test_files_of_others_are_never_touched(tmp_path):
    run(tmp_path)
    cell = next(path for path in (tmp_path / "estimates").iterdir() if path.is_dir())
    (tmp_path / "figures").mkdir()
    theirs = [tmp_path / "notes.txt", tmp_path / "figures/mine.png", cell / "mine.arrow"]
    for path in theirs:
        path.write_text("mine")
    simstudy.run(CONFIG | {"seed": 1}, tmp_path, figures=False, fresh=True, prune=True)
    assert [path.read_text() for path in theirs] == ["mine"] * 3


def test_a_run_that_would_overwrite_someones_file_is_refused(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by"):
        run(tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_an_edited_output_is_set_aside_under_a_name_that_is_said(tmp_path):
    run(tmp_path)
    expected = (tmp_path / "summary.csv").read_bytes()
    for name in ("summary-edited.csv", "summary-edited-2.csv"):
        (tmp_path / "summary.csv").write_text(name)
        reused, set_aside = run(tmp_path).remarks
        assert reused.startswith("Reused 20,000 of 20,000") and name in set_aside
        assert (tmp_path / name).read_text() == name
        assert (tmp_path / "summary.csv").read_bytes() == expected


def test_outputs_of_an_earlier_config_do_not_stay(tmp_path):
    run(tmp_path, estimators=["sd"], sample_sizes=[1, 2])
    assert (tmp_path / "failures.csv").exists()
    run(tmp_path)
    assert not (tmp_path / "failures.csv").exists()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"replications": 1e9, "sample_sizes": list(range(2, 5000))}, "of disk"),
        ({"replications": 2, "sample_sizes": 1e9}, "of memory"),
    ],
)
def test_a_study_that_cannot_fit_is_refused_before_anything_is_written(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        simstudy.run(CONFIG | keys, tmp_path / "out", jobs=512)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_writes_nothing_and_forecasts_the_disk(tmp_path):
    config = CONFIG | {"replications": 200_000}
    forecast = simstudy.dry_run(config, tmp_path / "out")
    assert (forecast.cells, forecast.missing_fits) == (2, 400_000) and forecast.seconds > 0
    assert not (tmp_path / "out").exists()
    simstudy.run(config, tmp_path / "out", figures=False)
    used = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert forecast.disk == pytest.approx(used, rel=0.05)
    assert simstudy.dry_run(config, tmp_path / "out").missing_fits == 0


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    run(tmp_path, estimators=[{"use": "mle", "name": "=1+1"}], scenarios=[{"name": "@sum"}])
    table = pd.read_csv(tmp_path / "summary.csv")
    assert (set(table.estimator), set(table.scenario)) == ({"'=1+1"}, {"'@sum"})
