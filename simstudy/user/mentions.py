"""This module finds the files and environment variables that a text names.

What a program written in another language reads cannot be watched, but it can be found in the
command that starts it and in the scripts that the command names.
"""

import os
import re
import shutil
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from simstudy.user.inputs import is_users

# `$CUT` in a shell, `Sys.getenv("CUT")` in R, `ENV["CUT"]` in Julia, and Python's forms.
VARIABLE = re.compile(
    r"""(?:(?<![\w)\]])\$\{?|(?:getenv|environ|environ\.get|ENV)\s*[\[({]\s*["']?)([A-Za-z_]\w*)"""
)
PYTHON_IMPORT = re.compile(r"^\s*(?:from|import) ([\w.]+)", re.MULTILINE)
LARGEST_SCRIPT = 2**18  # bytes; a larger file is data, and is not searched for names
LONGEST_PATH = 300  # in characters


def files_in_text(text: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Yield the user's files in some folders that a text names, as a whole or by a word."""
    for word in _possible_paths(text):
        for folder in folders:
            path = os.path.normpath(folder / word)
            if os.path.isfile(path) and is_users(path):  # noqa: PTH113 - it never raises
                yield Path(path)


@lru_cache(maxsize=256)
def _possible_paths(text: str) -> list[str]:
    words = {text, *re.findall(r"[\w./\\:+-]+", text), *re.findall(r"""["']([^"'\n]+)["']""", text)}
    words |= {f"{name.replace('.', '/')}.py" for name in PYTHON_IMPORT.findall(text)}
    # In "$HERE/helper.sh", what follows the variable is likely to be relative to the script.
    words |= {word.partition("/")[2] for word in words}
    return sorted(
        each for each in words if re.search(r"\.[A-Za-z]|/\w", each) and len(each) < LONGEST_PATH
    )


def in_command(
    words: Sequence[str], cwd: Path, scratch: Container[str]
) -> tuple[list[Path], set[str]]:
    """Return the files and variables that a command names, or that the scripts it names do."""
    files: list[Path] = []
    variables: set[str] = set()
    program = shutil.which(words[0]) if words else None
    texts = [*words, program] if program and _script_text(Path(program)) else words
    # A word that is a whole argument may be a file's name without a suffix.
    waiting = [(f"{text} './{text}'", [cwd]) for text in texts]
    while waiting:
        text, folders = waiting.pop()
        variables.update(VARIABLE.findall(text))
        for file in files_in_text(text, folders):
            if file not in files:
                files.append(file)
                if str(file) not in scratch:
                    waiting.append((_script_text(file), [cwd, file.parent]))
    return files, variables


def _script_text(file: Path) -> str:
    """Return a file's text, or "" if it is large, binary or cannot be read."""
    try:
        return file.read_text("utf-8") if file.stat().st_size <= LARGEST_SCRIPT else ""
    except (OSError, UnicodeDecodeError):
        return ""
