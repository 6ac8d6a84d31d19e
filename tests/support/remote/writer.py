"""The other end of tests/stress/writes.c, which changes storage and catalogs from C."""

import itertools
import json
import signal
import subprocess
from dataclasses import asdict, dataclass

from support import build


@dataclass
class Result:
    status: str
    message: str
    outcome: str
    report: str
    reached: bool  # the fault


class Writer:
    """`with Writer(folder) as writer`, and then `writer.attempt("put", content, location=...)`.

    `editor` makes the changes to a directory catalog's __manifest, and tells whether it was first.
    """

    def __init__(self, folder, editor=None):
        self.content = folder / "content"
        self.editor = editor
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [build.BUILD / "stress_writes"],
            env=build.native_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def exchange(self, line):
        print(json.dumps(line, default=str), file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if reply or not line.get("fatal"):
            return json.loads(reply)
        self.process.communicate(timeout=60)
        assert self.process.returncode == -signal.SIGKILL
        self.start()
        return asdict(Result("killed", "", "unknown", "", reached=True)) | {"leaks": False}

    def attempt(self, action, content=None, **request):
        if content is not None:
            self.content.unlink(missing_ok=True)
            self.content.write_bytes(content)
            request["from"] = self.content
        reply = self.exchange(
            {"do": action, "piece": 1 << 20, "edits": int(bool(self.editor))} | request
        )
        while "edit" in reply:
            reply = self.exchange({"committed": int(self.editor(reply))})
        assert not reply.pop("leaks"), (action, request, reply)
        assert "hush" not in reply["message"]
        return Result(**reply)

    def do(self, action, content=None, **request):
        result = self.attempt(action, content, **request)
        assert result.status == "ok", result.message
        return result

    def fails(self, status, words, action, content=None, **request):
        result = self.attempt(action, content, **request)
        assert result.status == status and words in result.message, result
        return result

    def sweep(self, kind, action, content=None, **request):
        """Fails the Nth call of a kind for every N: that one alone, and then all from it on."""
        for lasts in False, True:
            for spared in itertools.count():
                result = self.attempt(action, content, fault=[kind, spared, lasts], **request)
                yield result
                if not result.reached:
                    assert spared > 0 and result.status == "ok", result
                    break

    def files(self, location, options=None):
        """The size and the time in seconds of each file below a location."""
        lines = self.do("walk", location=location, options=options).report.splitlines()
        found = (line.split(" ", 2) for line in lines)
        return {path: (int(size), int(time) / 1e9) for size, time, path in found}

    def holds(self, location, content, options=None):
        return self.do("read", content, location=location, options=options).report == "same"
