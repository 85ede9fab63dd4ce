"""This module records which config and which of the user's files a folder's last run used."""

from pathlib import Path

from simstudy.errors import InputError, listed
from simstudy.provenance.outline import outline
from simstudy.store.folder import Folder, LastRun
from simstudy.user.code import Code
from simstudy.user.inputs import SCRATCH, Kind, digest_of, split


def described(folder: Folder, config: Path | None, code: Code) -> LastRun:
    """Return a record of a run's config, and of the code and the files that it has used so far."""
    files = {
        folder.relative(code.site.path_of(split(name)[1])): state
        for name, state in code.digests.items()
        if name in code.used and split(name)[0] in (Kind.FILE, Kind.NAMED) and state != SCRATCH
    }
    files |= {folder.relative(path): state for path, state in code.data_files.items()}
    statements = {folder.relative(file): sorted(own) for file, own in code.modules.items()}
    name = folder.relative(config) if config else ""
    return LastRun(name, statements=statements, files=files)


def changes_since(folder: Folder) -> list[str]:
    """Return a remark if the user's files have changed since the estimates were made.

    No code is run.

    A file that is gone says nothing: results are often copied without their project.
    """
    run, changed = folder.read_last_run(), []
    for name, reached in run.statements.items():
        file = folder.resolve(name)
        if file.is_file() and not set(reached) <= {each.digest for each in outline(file)}:
            changed.append(file.name)
    for name, state in run.files.items():
        file = folder.resolve(name)
        if file.exists() and digest_of(Kind.FILE, str(file), {}) != state:
            changed.append(file.name)
    if not changed:
        return []
    return [
        f"These estimates were made before {listed(changed, 3)} changed; "
        "run the config to bring them up to date."
    ]


def check_owner(folder: Folder, config: Path) -> None:
    """Refuse a folder whose results are those of another config that still exists."""
    if recorded := folder.read_last_run().config:
        owners = [folder.resolve(recorded)]
    elif (index := folder.last_index()) and index.config_text:  # format 1 has only its folder
        home = folder.resolve(index.config_folder)
        owners = [
            home / name for name in (config.name, f"{config.stem}.yaml", f"{config.stem}.yml")
        ]
    else:
        return
    owner = next((each for each in owners if each.is_file()), None)
    if owner and config.is_file() and not owner.samefile(config):
        shown = owner.relative_to(Path.cwd()) if owner.is_relative_to(Path.cwd()) else owner
        raise InputError(
            f"{folder.path} holds the results of {shown}; "
            f"give {config} a folder of its own with --out"
        )
