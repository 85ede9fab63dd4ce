"""`python -m simstudy.catalogue docs/catalogue.md` writes the catalogue's page."""

import sys
from pathlib import Path

from simstudy.catalogue.listing import markdown

if __name__ == "__main__":
    Path(sys.argv[1]).write_text(markdown(), encoding="utf-8", newline="\n")
