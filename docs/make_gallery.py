"""Remake the gallery and the README's figure: `python docs/make_gallery.py [DIR]`."""

import io
import sys
from pathlib import Path

from PIL import Image

import simstudy
from simstudy.config.figures import figure_entries
from simstudy.report.markup import markdown

ROOT = Path(__file__).resolve().parent.parent
SHOWCASE = ROOT / "results" / "showcase" / "gauss-bias.png"
DPI = 150

# The kinds, or the config's own figures by name, that show its point best. Any other config gets
# its first figure.
KINDS = {
    "gauss": ["bias", "distributions", "mse_split"],
    "autocorrelation": ["lollipop", "paired"],
    "bayes_net": ["failures"],
    "bayes_risk": ["mse"],
    "bootstrap": ["coverage"],
    "clt": ["slide", "qq"],
    "coin": ["likelihood", "distributions"],
    "contamination": ["mse", "nested_loop"],
    "custom_likelihood": ["efficiency"],
    "derivations": ["paired"],
    "gamma_bias": ["bias", "likelihood"],
    "inconsistent": ["consistency"],
    "invariance": ["variance"],
    "james_stein": ["mse"],
    "logistic_high_dim": ["median_bias"],
    "map_vs_mle": ["mse"],
    "profile_vs_wald": ["coverage"],
    "real_data": ["zip"],
    "ridge": ["by_penalty", "mse_split", "heatmap"],
    "robust": ["relative_efficiency"],
    "robust_se": ["coverage", "power"],
    "tanks": ["mse"],
    "three_tests": ["power"],
    "uniform_max": ["consistency"],
    "wilks": ["stated_density", "stated_qq"],
    "wrong_model": ["coverage"],
}

INTRODUCTION = """\
# Gallery

Figures of every shipped config, as simstudy draws them. `simstudy init NAME` copies a config, and
[`figures:`](figures.md) asks for a kind that is not among its defaults.
`python docs/make_gallery.py` remakes this page.
"""


def save(figure, path: Path) -> None:
    """With a palette, which takes a third of the bytes."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=DPI)
    image = Image.open(file).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, optimize=True)


def main(stored: Path | None) -> None:
    """`stored` is a folder that keeps the estimates, so that the next time only draws."""
    folder, sections, contents = ROOT / "docs" / "gallery", [], []
    for old in folder.glob("*.png"):
        old.unlink()
    for config in sorted((ROOT / "configs").glob("*.yaml"), key=lambda p: (p.stem != "gauss", p)):
        name, results = (
            config.stem,
            simstudy.run(config, stored and stored / config.stem, figures=False),
        )
        entries = figure_entries(results.findings.index.figures)
        own = {each.get("name", each["kind"]): each for each in entries}
        figures = results.figures(
            [own.get(kind, kind) for kind in KINDS[name]] if name in KINDS else None
        )
        title = markdown(results.findings.index.title)
        contents.append(f"[{name}](#{name})")
        sections += [f"## {name}", f"{title} ([config](../configs/{config.name}))"]
        for kind in KINDS.get(name) or [*figures][:1]:
            save(figures[kind], folder / f"{name}-{kind}.png")
            sections.append(f"![The {kind} figure of {name}](gallery/{name}-{kind}.png)")
            sections.append(f"`{kind}`: {markdown(figures[kind].caption)}")
        if name == "gauss":
            SHOWCASE.parent.mkdir(parents=True, exist_ok=True)
            figures["bias"].savefig(SHOWCASE, dpi=220)
    text = "\n\n".join([INTRODUCTION.rstrip(), " · ".join(contents), *sections])
    (ROOT / "docs" / "gallery.md").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
