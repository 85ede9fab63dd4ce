"""The shortcuts at the start and the end of a command lose nothing."""

import os
import subprocess
import sys

PROGRAM = """
import atexit, dataclasses, sys
from simstudy.cli import overhead

with overhead.reduced():
    atexit.register(print, "cleaned up")
    import numpy.testing

    is_put_off = "numpy.testing._private" not in sys.modules
    numpy.testing.assert_equal(1, 1)
    Point = dataclasses.make_dataclass("Point", ["x", ("y", int, int(sys.argv[1]))], frozen=True)
    print(is_put_off, Point(1))
    sys.exit(3)
"""


def test_a_command_keeps_its_status_output_and_cleanup_whatever_is_cached(tmp_path):
    environment = os.environ | dict.fromkeys(("XDG_CACHE_HOME", "HOME"), str(tmp_path))
    for default in (2, 5, 7):
        words = [sys.executable, "-c", PROGRAM, str(default)]
        done = subprocess.run(words, env=environment, capture_output=True, text=True)
        assert done.stdout == f"True Point(x=1, y={default})\ncleaned up\n", done.stderr
        assert done.returncode == 3
        for file in tmp_path.rglob("*.marshal") if default == 5 else ():
            file.write_bytes(file.read_bytes()[:50])
