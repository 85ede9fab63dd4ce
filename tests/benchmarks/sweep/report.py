"""What the sweep prints."""

from collections import Counter, defaultdict

import numpy as np

from tests.benchmarks.sweep.classify import Kind

# The most that a case may have of each fault. A spurious success has no allowance of its own.
LIMITS = {"lower": 0.005, "fails": 0.01, "spurious": 0.005}
CLASSES = ("proper", "limit", "pole", "doubtful")

CLASS_HEADING = f"{'case':28} {'n':>3} {'sets':>4} {'/'.join(CLASSES):>26}"
HEADING = f"{CLASS_HEADING} {'lower':>6} {'fails':>6} {'spurious':>8} {'above':>5} {'s/fit':>8}"


def class_line(case, n, reference):
    counts = Counter(reference.classes)
    classes = "/".join(str(counts[each]) for each in CLASSES)
    return f"{case.name:28} {n:3} {len(reference.heights):4} {classes:>26}"


def judgement_line(case, n, judgement):
    lower, fails, spurious = (judgement.faults[fault].mean() for fault in LIMITS)
    fits = judgement.fits
    line = (
        f"{class_line(case, n, judgement.reference)} {lower:6.1%} {fails:6.1%} {spurious:8.1%}"
        f" {judgement.above.sum():5} {fits.seconds_per_fit:8.5f}"
    )
    notes = [fits.unreliable_reason, fits.remark]
    if fits.audit_seconds > 1:
        notes.append(f"the audit took {fits.audit_seconds:.0f} s")
    return "  ".join([line, *filter(None, notes)])


def offending_data_sets(surface, judgement):
    """Lines that show each data set with a fault, or with a fit above the reference."""
    fits, reference = judgement.fits, judgement.reference
    marks = {**judgement.faults, "above": judgement.above}

    def shown(params, row):
        return ", ".join(f"{name} {params[name][row, 0]:.7g}" for name in surface.case.estimated)

    for row in np.flatnonzero(np.any(list(marks.values()), axis=0)):
        faults = ", ".join(mark for mark, mask in marks.items() if mask[row])
        yield f"  row {row} ({reference.classes[row]}): {faults}"
        for kind in Kind:
            if np.isfinite(height := reference.heights[row, kind]):
                params = surface.params(reference.points[[row], kind], np.array([row]))
                yield f"    {kind.name.lower():10}{height:12.5f}  {shown(params, 0)}"
        yield f"    {'simstudy':10}{judgement.heights[row]:12.5f}  {shown(fits.params, row)}"
        for label, reasons in (("failure", fits.failures), ("warning", fits.warnings)):
            yield from (f"      {label}: {reason}" for reason, mask in reasons.items() if mask[row])


class Totals:
    """The counts over all cases, and the lists that end the report."""

    def __init__(self):
        self.counts = Counter()
        self.lists = defaultdict(list)
        self.passed = True

    def note(self, heading, line, is_fault=False):
        self.lists[heading].append(line)
        self.passed &= not is_fault

    def add(self, case, n, judgement):
        self.counts["fits"] += len(judgement.heights)
        self.counts["above"] += judgement.above.sum()
        if reason := judgement.fits.unreliable_reason:
            self.note("Marked as unreliable", f"{case.name}, n = {n}: {reason}")
        for fault, mask in judgement.faults.items():
            self.counts[fault] += mask.sum()
            if mask.mean() > LIMITS[fault]:
                line = f"{case.name}, n = {n}: {mask.sum()} of {len(mask)}"
                self.note(f"Over {LIMITS[fault]:.1%} {fault}", line, is_fault=True)

    def lines(self):
        if fits := self.counts["fits"]:
            shares = (f"{self.counts[each] / fits:.3%} {each}" for each in (*LIMITS, "above"))
            yield f"\n{fits:,} fits: {', '.join(shares)}"
        for heading, lines in sorted(self.lists.items()):
            yield f"\n{heading} ({len(lines)})"
            yield from (f"  {line}" for line in lines)
