"""Faults in a figure's layout, found from where matplotlib really put each text."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg

from simstudy.report.figures.style import styled


def texts(figure):
    """Every text that is drawn."""
    found = [*figure.texts]
    for legend in filter(None, [*figure.legends, *(axes.get_legend() for axes in figure.axes)]):
        found += [*legend.get_texts(), legend.get_title()]
    for axes in figure.axes:
        found += [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts]
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_major_ticks()
            found += [tick.label1 for tick in ticks if low <= tick.get_loc() <= high]
    return [text for text in found if text.get_visible() and text.get_text().strip()]


def faults(figure):
    """Text that overlaps other text or another panel, or leaves the page; and empty panels."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    with styled(figure.theme):
        figure.draw_without_rendering()
        boxes = [(text, text.get_window_extent(renderer).padded(-0.5)) for text in texts(figure)]
    found = [
        f"{a.get_text()!r} overlaps {b.get_text()!r}"
        for (a, first), (b, second) in combinations(boxes, 2)
        if first.overlaps(second)
    ]
    for text, box in boxes:
        if figure.bbox.count_contains(box.corners()) < 4:
            found.append(f"{text.get_text()!r} is clipped")
        if sum(box.overlaps(axes.bbox) for axes in figure.axes) > 1:
            found.append(f"{text.get_text()!r} runs across panels")
    return found + [f"{axes.get_title()!r} is empty" for axes in figure.axes if not axes.has_data()]
