"""What to say when a job needs packages that only an extra installs."""

import re
import sys

from regard.errors import Error


def missing_extra(job: str, extra: str, only: str = "") -> Error:
    """The command names the extra's packages, or `only` one. On PyPI, `regard[extra]` may be a stranger's project."""
    from importlib.metadata import requires  # slow to import

    needed = (line.partition(";") for line in requires("regard") or [])
    packages = [f'"{name}"' for name, _, marker in needed if re.search(rf"\b{extra}\b", marker) and only in name]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return Error(f"{job} needs the extra `{extra}`. Run: {python} -m pip install {' '.join(packages)}")
