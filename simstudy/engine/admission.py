"""This module keeps out of the store any estimates that were made with other inputs than the
run's.
"""

from dataclasses import dataclass, field

from simstudy.engine.plan import Task
from simstudy.errors import SimstudyError, listed
from simstudy.store.parts import Part
from simstudy.user import isolation
from simstudy.user.code import Code
from simstudy.user.inputs import SCRATCH, UNSTEADY, Kind, in_words, split


@dataclass
class Admission:
    """This check compares the inputs of each computed part with those that the run first found.

    A worker that starts after an edit loads other code, and one on a cluster may have other
    variables or packages. `scratch` has the files that the user's code is known to write.
    """

    code: Code
    remote: bool
    scratch: set[str] = field(default_factory=set)

    def conflicts(self, task: Task, part: Part) -> list[str]:
        """Return the names of the part's inputs that differ from the run's."""
        found = []
        for source in filter(task.job.user_code, task.job.sources):
            inputs = part.sources[source.fingerprint]["inputs"]
            self.scratch |= {name for name, state in inputs.items() if state == SCRATCH}
            present = self.code.present(task.job.user_code(source)[-1], inputs)
            self.code.used.update(inputs)
            for name, state in inputs.items():
                if name in self.scratch or present.get(name) == SCRATCH:
                    inputs[name] = SCRATCH
                elif state == UNSTEADY or state != present.get(name, state):
                    found.append(name)
        return found

    def refuse(self, conflicts: list[str]) -> None:
        """Raise the error that ends a run with these conflicts, if there are any."""
        if not conflicts:
            return
        if any(split(name)[0] == Kind.PACKAGE for name in conflicts):
            isolation.replace_workers()
        what = listed(dict.fromkeys(map(in_words, conflicts)), 3)
        if self.remote:
            raise SimstudyError(
                f"a worker differs from this machine in {what}; make them agree, and restart the "
                "worker. The work so far is kept, without that worker's estimates."
            )
        raise SimstudyError(
            f"{what} changed during the run. The estimates from before that are kept: undo the "
            "change to go on from them, or run the same command again to start on the new version."
        )
