import pathlib
import shutil
import subprocess
import sys

import pytest

RELEASED = pathlib.Path(__file__).parents[2] / "tests/released"


@pytest.mark.parametrize("release", ["0.1", "format-2"])
def test_a_releases_caller_still_works(release, tmp_path):
    folder = shutil.copytree(RELEASED / release, tmp_path / "copy")
    assert subprocess.run([sys.executable, "caller.py"], cwd=folder).returncode == 0
