"""However a number reaches the user's function, a change in it is seen."""

import textwrap

import pytest

import simstudy

# Each route has the code of a module that defines `number()`, and any other files. VALUE stands for
# 0 in the first run and for 1 in the second. NAME makes the names of files differ between routes.
ROUTES = {
    "default": "def number(k=VALUE): return k",
    "closure": "def make(k): return lambda: k\nnumber = make(VALUE)",
    "method": "class A:\n def get(self): return VALUE\nclass B(A): pass\nnumber = B().get",
    "decorator": "def plus(f): return lambda: f() + VALUE\n@plus\ndef number(): return 0",
    "attribute": "class A: k = 0\nA.k = VALUE\ndef number(): return A.k",
    "by_name": "def other(): return VALUE\ndef number(): return globals()['oth' + 'er']()",
    "registry": """
        KNOWN = []
        def register(f): KNOWN.append(f)
        @register
        def other(): return VALUE
        def number(): return KNOWN[0]()
    """,
    "global_only": """
        def set_up():
            global K
            K = VALUE
        done = set_up()
        def number(): return K
    """,
    "global_text": """
        K = "9"
        def set_up(text):
            global K
            K = text
        done = set_up("VALUE")
        def number(): return int(K)
    """,
    "text_in_a_dict": """
        OPTIONS = {}
        def set_up(): OPTIONS["k"] = "VALUE"
        done = set_up()
        def number(): return int(OPTIONS["k"])
    """,
    "class_from_afar": """
        class A: k = 9
        def set_up(): A.k = VALUE
        done = set_up()
        def number(): return A.k
    """,
    "subclass": """
        class A:
            @classmethod
            def first(cls): return cls.__subclasses__()[0]
        class B(A):
            def get(): return VALUE
        def number(): return A.first().get()
    """,
    "new_folder": (
        "import pathlib\ndef number(): return len(list(pathlib.Path('NAME_1').iterdir())) - 1",
        {"NAME_1/siteVALUE/data.txt": ""},
    ),
    "star": ("from NAME_1 import *\ndef number(): return K", {"NAME_1.py": "K = VALUE"}),
    "getattr": (
        "import NAME_1\ndef number(): return getattr(NAME_1, 'k'.upper())",
        {"NAME_1.py": "K = VALUE"},
    ),
    "import_module": (
        "import importlib\ndef number(): return importlib.import_module('NAME' + '_1').K",
        {"NAME_1.py": "K = VALUE"},
    ),
    "package": (
        "from NAME_1 import K\ndef number(): return K",
        {"NAME_1/__init__.py": "from .inner import K", "NAME_1/inner.py": "K = VALUE"},
    ),
    "run_path": (
        "import runpy\ndef number(): return runpy.run_path('NAME' + '_1.py')['K']",
        {"NAME_1.py": "K = VALUE"},
    ),
    "loadtxt": (
        "import numpy\ndef number(): return float(numpy.loadtxt('NAME.' + 'txt'))",
        {"NAME.txt": "VALUE"},
    ),
    "read_on_import": (
        "TEXT = open('NAME.' + 'txt').read()\ndef number(): return int(TEXT)",
        {"NAME.txt": "VALUE"},
    ),
    "arrow": (
        "from pyarrow import csv\ndef number(): return csv.read_csv('NAME.' + 'csv')[0][0].as_py()",
        {"NAME.csv": "k\nVALUE\n"},
    ),
    "exists": (
        "import os\ndef number(): return int(os.path.exists('NAME_' + '1'))",
        {"NAME_VALUE": ""},
    ),
    "script_reads_a_file": (
        """
        import subprocess, sys
        def number(): return int(subprocess.check_output([sys.executable, "-S", "NAME_1.py"]))
        """,
        {"NAME_1.py": "print(open('NAME.txt').read())", "NAME.txt": "VALUE"},
    ),
}
# Only the odd data set shows the number, so recomputing a sample would not notice it.
ESTIMATOR = "\ndef NAME(x): return number() if x[0] > 2.6 else 0\n"


@pytest.fixture(scope="module")
def second_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 1}
    config["estimators"] = [{"use": f"by_{n}.py:by_{n}", "target": "mean"} for n in ROUTES]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for value in "01":
            for name, route in ROUTES.items():
                code, files = route if isinstance(route, tuple) else (route, {})
                for file, text in {"NAME.py": textwrap.dedent(code) + ESTIMATOR, **files}.items():
                    path = folder / file.replace("NAME", f"by_{name}").replace("VALUE", value)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(text.replace("NAME", f"by_{name}").replace("VALUE", value))
            results = simstudy.run(config, "out", replications=2000, figures=False)
            assert value == "1" or (results.estimates().value == 0).all()
        assert simstudy.dry_run(config, "out", replications=2000).missing_fits == 0
    return results


@pytest.mark.parametrize("route", ROUTES)
def test_the_new_number_is_used_without_relying_on_the_sample(second_run, route):
    assert second_run.estimates(f"by_{route}").value.max() == 1
    assert not any("came out differently" in each for each in second_run.remarks)
