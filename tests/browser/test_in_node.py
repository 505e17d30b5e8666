import subprocess
from pathlib import Path

from tests.support.waiting import need


def test_the_front_ends_unit_tests_pass():
    subprocess.run([need("npm"), "test", "--silent"], cwd=Path(__file__).parents[2] / "frontend", check=True)
