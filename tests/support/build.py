"""The build under test, and the environment that its programs need."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("PENNON_BUILD", "build/dev")
COMMAND = BUILD / "pennon"
PYTHON_PATH = BUILD / "python"

# The command's own statuses are 1 to 3, so a sanitizer's report must not look like one of them.
_SANITIZER_STATUS = "exitcode=86"


def cmake_setting(name):
    """A variable of the build's CMake cache, or ""."""
    cache = BUILD / "CMakeCache.txt"
    found = cache.exists() and re.search(rf"^{name}:\w+=(.*)$", cache.read_text(), re.MULTILINE)
    return found[1] if found else ""


def sanitizer_environment():
    """What Python needs in order to load an extension built with ASan; empty for other builds."""
    if "address" not in cmake_setting("PENNON_SANITIZE"):
        return {}
    compiler = cmake_setting("CMAKE_C_COMPILER")
    # ASan looks for the C++ runtime once, at start-up, and pyarrow throws exceptions later.
    libraries = [
        subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    given = os.environ.get("ASAN_OPTIONS", "")
    return {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": f"detect_leaks=0:allocator_may_return_null=1:{_SANITIZER_STATUS}:{given}",
        "UBSAN_OPTIONS": f"print_stacktrace=1:{_SANITIZER_STATUS}",
        "PYTHONMALLOC": "malloc",
    }


def native_environment():
    """The environment for a C program, which links its own sanitizers and is checked for leaks."""
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    environment["ASAN_OPTIONS"] = f"allocator_may_return_null=1:{_SANITIZER_STATUS}"
    return environment


def run_python(code, *arguments, timeout=120):
    """Runs `code` in a new interpreter, which must succeed, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    assert result.returncode == 0, result.stderr
    return result.stdout
