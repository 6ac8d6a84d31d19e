"""Runs the examples of the README and the manual, as a reader of the page would."""

import contextlib
import os
import re
import shutil
import subprocess

from support.build import COMMAND, ROOT, native_environment

# Blocks that begin with one of these build, install or measure, and have suites of their own.
TOOLING = ("make ", "cmake ", "pip ", "scripts/", "python -m bench", "mvn ")


def examples(page, *languages):
    """The (language, text) of the page's fenced blocks, in order."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.M)
    return [block for block in blocks if block[0] in languages]


@contextlib.contextmanager
def _inside(folder):
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def run_examples(page, folder, names=None, replacing=None):
    """Runs the page's Python and shell blocks in `folder`, beside a copy of examples/.

    The Python blocks share `names`, which is returned. `replacing` maps texts that stand for
    something of the reader's, such as a server, to what the test has in their place.
    """
    names = {} if names is None else names
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    environment = native_environment()
    environment["PATH"] = f"{COMMAND.parent}{os.pathsep}{environment['PATH']}"
    blocks = [b for b in examples(page, "python", "sh") if not b[1].startswith(TOOLING)]
    assert blocks, f"{page} has no examples"
    for language, text in blocks:
        for placeholder, replacement in (replacing or {}).items():
            text = text.replace(placeholder, replacement)
        assert "https://" not in text, f"{page} would leave this machine"
        with _inside(folder):
            if language == "python":
                exec(compile(text, page, "exec"), names)
            else:
                subprocess.run(["sh", "-ec", text], env=environment, check=True, timeout=600)
    return names
