"""Which release of a host engine is installed."""

from __future__ import annotations

import re

from pennon._errors import UnsupportedError
from pennon._optional import require

Release = tuple[int, ...]


def release_of(package: str, oldest: Release) -> Release:
    """The numbers of `package`'s version. One before `oldest` is refused."""
    version = require(package, f"pennon.{package}").__version__
    release = tuple(map(int, re.findall(r"\d+", version)[:3]))
    if release < oldest:
        raise UnsupportedError(
            f"pennon.{package} needs {package} {'.'.join(map(str, oldest))} or later, and "
            f"{version} is installed; upgrade it with: pip install --upgrade {package}"
        )
    return release
