"""Runs benchmarks by name, each in a process of its own: `python -m benchmarks [NAME ...]`."""

import subprocess
import sys

NAMES = ("turns", "shell", "calibration", "estimators", "estimator_speed")

chosen = sys.argv[1:] or NAMES
if unknown := set(chosen) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
codes = []
for name in chosen:
    print(f"\n== {name}", flush=True)
    codes.append(subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode)
sys.exit(any(codes))
