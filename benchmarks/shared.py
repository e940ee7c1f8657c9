"""Where the public data is. It lies beside the project, and is no part of it."""

import sys
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORPUS = SHARED / "corpus"


def need(path):
    if not path.exists():
        sys.exit(f"This benchmark needs ../shared/{path.relative_to(SHARED)}, which is missing.")
