"""This module lists and copies the example studies that ship with simstudy."""

import re
from pathlib import Path

from simstudy.errors import InputError, unknown

_PACKAGE = Path(__file__).parents[1]
# A wheel has them inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
STARTER = "study"
"""`simstudy init` writes this example unless it is given another name."""


def titles() -> dict[str, str]:
    """Return each example's title, by its name."""
    from ruamel.yaml import YAML  # put off, because every command imports this module

    reader = YAML(typ="safe")
    return {path.stem: reader.load(path)["title"] for path in sorted(FOLDER.glob("*.yaml"))}


def copy(name: str, folder: Path) -> list[Path]:
    """Copy an example into a folder, with the Python and data files that it names.

    Returns the paths written, the config first. If one exists with other contents, nothing is
    written.
    """
    names = sorted(path.stem for path in FOLDER.glob("*.yaml"))
    if (name := name.removesuffix(".yaml")) not in names:
        raise InputError(unknown("example", name, names))
    config = FOLDER / f"{name}.yaml"
    mentioned = set(re.findall(r"[\w-]+\.(?:py|csv)\b", config.read_text(encoding="utf-8")))
    files = [config, *sorted(path for path in FOLDER.iterdir() if path.name in mentioned)]
    try:
        for source in files:
            target = folder / source.name
            if target.exists() and target.read_bytes() != source.read_bytes():
                raise InputError(f"{target} already exists; move it, or work in another folder")
        for source in files:
            (folder / source.name).write_bytes(source.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write to {folder.absolute()}: {error.strerror}") from None
    return [folder / source.name for source in files]
