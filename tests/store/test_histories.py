"""Random histories of one results folder: the numbers are never stale, and no work is lost."""

import random
from contextlib import suppress
from dataclasses import dataclass, replace

import pytest

import simstudy
from simstudy import InputError
from tests.support import write

STEPS = 24
# The code and the file change few replications, so recomputing a sample would not notice them.
CODE = """
from pathlib import Path

{comments}
def clipped(x):
    return min(x[0], {cut})

def shifted(x):
    return x.mean() + (float(Path(__file__).with_name("shift.txt").read_text()) if x[0] > 2 else 0)
"""


@dataclass(frozen=True)
class Project:
    cut: float = 2.0
    shift: int = 0
    comments: int = 0
    file: str = "mine"
    sizes: tuple = (3,)
    replications: int = 300

    def save(self, folder):
        code = CODE.format(cut=self.cut, comments="# a remark\n" * self.comments)
        write(folder, shift_txt=str(self.shift), **{f"{self.file}_py": code})
        own = [{"use": f"{self.file}.py:{f}", "target": "mean"} for f in ("clipped", "shifted")]
        config = f"""
            model: normal
            params: {{mu: 0, sigma: 1}}
            sample_sizes: {list(self.sizes)}
            replications: {self.replications}
            estimators: {["mean", *own]}
        """
        return write(folder, study_yaml=config)

    def series(self):
        """All that decides each of its series."""
        kinds = ("mean",), ("clipped", self.cut), ("shifted", self.shift)
        return [(n, *kind) for n in self.sizes for kind in kinds]


def interrupt(share, seconds):
    raise KeyboardInterrupt


class History:
    """A folder, beside a model of it: how many replications of each series it must have."""

    def __init__(self, folder, rng):
        self.folder, self.out, self.rng = folder, folder / "out", rng
        self.projects, self.owed, self.summaries = [Project()], {}, {}
        self.interruptions_left = 2  # each one costs starting the workers again

    @property
    def project(self):
        return self.projects[-1]

    def change(self, **choices):
        name = self.rng.choice(list(choices))
        self.projects.append(replace(self.project, **{name: self.rng.choice(choices[name])}))

    def edit_code(self):
        self.change(cut=[2.0, 2.1, 2.2])

    def edit_harmlessly(self):
        self.change(comments=[0, 1, 2], file=["mine", "other"])

    def edit_input(self):
        self.change(shift=[0, 1, 2])

    def edit_config(self):
        self.change(sizes=[(3,), (4,), (3, 4)], replications=[200, 300, 700])

    def undo(self):
        self.projects = self.projects[:-1] or self.projects

    def run(self, **options):
        return simstudy.run(self.project.save(self.folder), self.out, figures=False, **options)

    def be_refused(self):
        before = self.files()
        with pytest.raises(InputError):
            self.run(fresh=True, prune=True, jobs=10**6)
        assert self.files() == before

    def be_interrupted(self):
        if self.interruptions_left:
            self.edit_code()
            before = self.files()
            with suppress(KeyboardInterrupt):
                self.run(progress=interrupt, replications=5000)
                return
            self.interruptions_left -= 1
            after = self.files()
            assert all(after[path] == before[path] for path in before if path.suffix != ".json")

    def start_fresh(self):
        self.run(fresh=True)
        self.owed = {key: n for key, n in self.owed.items() if key[0] not in self.project.sizes}

    def prune(self):
        self.run(prune=True)
        self.owed = {key: n for key, n in self.owed.items() if key in self.project.series()}

    def files(self):
        files = (path for path in self.out.rglob("*.*") if path.suffix != ".lock")
        return {path: path.read_bytes() for path in files}

    def check(self):
        project, before = self.project, self.files()
        results = self.run()
        after = self.files()
        assert all(after[path] == before[path] for path in before if path.suffix == ".arrow")
        said = [each.split()[1] for each in results.remarks if each.startswith("Reused")]
        due = sum(min(self.owed.get(key, 0), project.replications) for key in project.series())
        assert sum(int(each.replace(",", "")) for each in said) >= due
        for key in project.series():
            self.owed[key] = max(self.owed.get(key, 0), project.replications)
        if (key := replace(project, comments=0, file="")) not in self.summaries:
            self.summaries[key] = simstudy.run(self.folder / "study.yaml").summary.to_csv()
        assert results.summary.to_csv() == self.summaries[key]
        assert simstudy.load(self.out).summary.to_csv() == self.summaries[key]


ACTIONS = [
    *2 * [History.edit_code, History.edit_input, History.edit_config, History.undo],
    *2 * [History.edit_harmlessly],
    *[History.be_refused, History.be_interrupted, History.start_fresh, History.prune],
]


@pytest.mark.parametrize("seed", [1])
def test_after_every_step_the_summary_is_a_fresh_runs_and_no_estimate_has_gone(tmp_path, seed):
    rng = random.Random(seed)
    history = History(tmp_path, rng)
    history.check()
    actions = ACTIONS + rng.choices(ACTIONS, k=STEPS - len(ACTIONS))
    for action in rng.sample(actions, STEPS):
        print(action.__name__, history.project)
        action(history)
        history.check()
