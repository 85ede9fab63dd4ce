"""Each page is run from top to bottom in an empty folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import simstudy
from simstudy.cli import app
from simstudy.config.document import read_document

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(yaml|python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_commands_configs_and_code_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, text in blocks(page):
        if named := re.match(r"# (\w+\.(yaml|py))\n", text):
            Path(named[1]).write_text(text, "utf-8")
        elif language == "python":
            exec(text, namespace)
        elif language == "yaml":
            Path("block.yaml").write_text(text, "utf-8")
            if {"model", "sample_sizes"} <= read_document("block.yaml").values.keys():
                assert simstudy.run("block.yaml", replications=50, jobs=1).summary.used.any()
        else:
            for line in re.findall(r"(?m)^simstudy .*", text.replace("\\\n", "")):
                words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
                done = CliRunner().invoke(app, words, catch_exceptions=False)
                assert done.exit_code == 0, (line, done.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
