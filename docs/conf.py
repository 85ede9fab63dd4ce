"""Build the manual as a searchable site: `sphinx-build -W -c docs . site`.

The source folder is the whole repository, so that the pages' links work in the site as they do in
the files. The README is the front page.
"""

import shutil
from pathlib import Path

from sphinx.application import Sphinx

SIDEBAR = {
    "Start": "tutorial config gallery",
    "Write a study": "formulas measures claims",
    "Models and estimators": (
        "distributions statements likelihood inference regression mixtures resampling own-code"
    ),
    "Run and present": "commands long-runs data figures tables report",
    "Reference": "catalogue api format performance calibration architecture ../CHANGELOG",
}

project = html_title = "simstudy"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "site"]
extensions = ["myst_parser"]
myst_heading_anchors = 4
smartquotes = False  # they would turn the hyphens of an option into a dash
html_theme = "furo"
html_show_copyright = False


def add_sidebar(app: Sphinx, page: str, source: list[str]) -> None:
    """Append the tables of contents here, since they would clutter the README as a file."""
    if page == root_doc:
        for caption, names in SIDEBAR.items():
            pages = "\n".join(f"docs/{name}" for name in names.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def add_index(app: Sphinx, error: Exception | None) -> None:
    """Give the front page the name that a web server looks for."""
    front_page = Path(app.outdir, f"{root_doc}.html")
    if front_page.exists():
        shutil.copyfile(front_page, front_page.with_name("index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_index)
