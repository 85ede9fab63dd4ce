import re
from pathlib import Path

from simstudy.config.figures import KINDS

ROOT = Path(__file__).parents[2]


def test_the_gallery_shows_every_config_and_kind_or_needs_docs_make_gallery_py():
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    shown = re.findall(r"\(gallery/(\w+)-(\w+)\.png\)", page)
    assert {name for name, _ in shown} == {path.stem for path in ROOT.glob("configs/*.yaml")}
    assert {kind for _, kind in shown} >= {*KINDS}
    assert {*map("-".join, shown)} == {path.stem for path in ROOT.glob("docs/gallery/*")}
