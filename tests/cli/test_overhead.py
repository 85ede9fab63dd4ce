"""The shortcuts at the start and the end of a command lose nothing."""

import subprocess
import sys

PROGRAM = """
import sys
from simstudy.cli import overhead

with overhead.reduced():
    import numpy.testing

    is_put_off = "numpy.testing._private" not in sys.modules
    numpy.testing.assert_equal(1, 1)
    never_closed = open(sys.argv[1], "w")
    never_closed.write(f"put off: {is_put_off}")
    sys.exit(3)
"""


def test_a_module_that_is_put_off_still_works_and_an_open_file_is_still_written(tmp_path):
    log = tmp_path / "log.txt"
    done = subprocess.run([sys.executable, "-c", PROGRAM, log], capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert log.read_text() == "put off: True"
