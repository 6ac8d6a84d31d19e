"""The packages that only some methods need."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def require(package: str, needed_by: str) -> Any:
    """Imports `package`, or says how to get it."""
    try:
        return __import__(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        message = f"{needed_by} needs {package}; install it with: pip install {package}"
        raise ModuleNotFoundError(message, name=package) from None
