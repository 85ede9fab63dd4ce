"""The key `precision`, checked against the measures that the study has."""

from simstudy.analysis.measures import MEASURES, lacking
from simstudy.errors import unknown
from simstudy.store.index import Index
from simstudy.study.document import Document

REFUSED = ("skewness", "kurtosis")


def check_precision(document: Document, index: Index) -> None:
    """Where the document already has problems, only the names are checked."""
    series = [] if document.problems else [each for cell in index.cells for each in cell.series]
    for name in index.precision:
        place = ("precision", name)
        if name not in MEASURES:
            accepted = [each for each in MEASURES if each not in REFUSED]
            document.report(place, unknown("measure", name, accepted))
        elif name in REFUSED:
            document.report(
                place, f"the mcse of {name} is only a lower bound; it cannot stop a run"
            )
        elif series and all(name in lacking(each) for each in series):
            need = lacking(series[0])[name]
            document.report(place, f"no estimator here has {name}, which needs {need}")
