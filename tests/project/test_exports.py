"""The shared library and the extension export their interface and nothing else."""

import re
import subprocess

from support import BUILD, ROOT


def exported(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_the_library_exports_what_its_headers_declare():
    headers = "".join(path.read_text() for path in (ROOT / "include/pennon").glob("*.h"))
    declared = set(re.findall(r"^PENNON_API[^;(]*?(pennon_\w+)\(", headers, re.MULTILINE))
    assert exported(BUILD / "libpennon.so") == declared


def test_no_released_function_is_lost():
    """A new function is added to the list. None is ever taken off it."""
    held = (ROOT / "tests/golden/exports.txt").read_text().split()
    assert sorted(exported(BUILD / "libpennon.so")) == held


def test_the_static_library_keeps_to_its_prefixes():
    listing = subprocess.check_output(
        ["nm", "-g", "--defined-only", BUILD / "libpennon.a"], text=True
    )
    names = re.findall(r"^\w+ \w (.+)$", listing, re.MULTILINE)
    # A sanitizer adds a marker for each global.
    assert {name.split("_")[0] for name in names if "odr_asan" not in name} == {"pennon", "pn"}


def test_the_extension_exports_its_entry_point():
    assert exported(BUILD / "python/pennon/_native.abi3.so") == {"PyInit__native"}
