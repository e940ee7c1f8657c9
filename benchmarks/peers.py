"""Other programs to measure beside. Each is installed on first use in an environment of its own."""

import shutil
import subprocess
import sys
import venv

from platformdirs import user_cache_path

CACHE = user_cache_path("fieldlift-benchmarks")
FIELDLIFT = [sys.executable, "-m", "fieldlift"]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def prepare(*command):
    """Runs an installer. What it prints is kept off standard output, which becomes a page of the docs."""
    subprocess.run(command, stdout=sys.stderr, check=True)


def installed(*requirements):
    """The `bin` folder of an environment that holds these, in the user's cache folder."""
    folder = CACHE / requirements[0].replace("==", "-")
    if not (folder / "ready").exists():
        venv.create(folder, clear=True, with_pip=True)
        prepare(folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements)
        (folder / "ready").touch()
    return folder / "bin"


def offline():
    """What to put before a command so that it has no network, where `unshare` allows that."""
    prefix = ["unshare", "--map-root-user", "--net"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"], capture_output=True).returncode
    return prefix if works else []
