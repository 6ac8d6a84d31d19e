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


def test_the_extension_exports_its_entry_point():
    assert exported(BUILD / "python/pennon/_native.abi3.so") == {"PyInit__native"}
