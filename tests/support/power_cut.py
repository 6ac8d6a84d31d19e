"""What a power cut can leave of a folder, given the journal that tests/stress/injection.h keeps.

A file keeps its content as of its last sync. A directory keeps the changes to its names that were
synced, and may keep any of the later ones.
"""

import itertools
import shutil
from dataclasses import dataclass, field
from pathlib import Path


def read_tree(root):
    """The content of each file by its relative path, and None for each directory."""
    paths = sorted(root.rglob("*"))
    return {str(p.relative_to(root)): p.read_bytes() if p.is_file() else None for p in paths}


def write_tree(root, tree):
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    for name, content in sorted(tree.items()):
        if content is None:
            (root / name).mkdir()
        else:
            (root / name).write_bytes(content)


@dataclass(eq=False)
class Node:
    """A file's bytes, or a directory's nodes by name: as programs see them, and on the disk."""

    seen: bytes | dict
    synced: bytes | dict


@dataclass(eq=False)
class Change:
    directory: Node
    names: dict = field(default_factory=dict)  # None for one that is removed


class Disk:
    def __init__(self, root, tree):
        self.root, self.top, self.unsynced = root, Node({}, {}), []
        for name, content in sorted(tree.items()):
            parent, node = self.find((root / name).parent), Node(content, content)
            if content is None:
                node = Node({}, {})
            parent.seen[Path(name).name] = parent.synced[Path(name).name] = node

    def find(self, path):
        node = self.top
        for part in Path(path).relative_to(self.root).parts:
            node = node.seen[part]
        return node

    def name(self, nodes):
        """Changes names of one directory, all or none."""
        (parent,) = {Path(path).parent for path in nodes}
        change = Change(self.find(parent), {Path(path).name: node for path, node in nodes.items()})
        change.directory.seen |= change.names
        self.unsynced.append(change)

    def apply(self, line):
        call, path, *more = line.split("\t")
        if call == "create":
            self.name({path: Node(b"", b"")})
        elif call == "mkdir":
            self.name({path: Node({}, {})})
        elif call == "remove":
            self.name({path: None})
        elif call == "link":
            self.name({more[0]: self.find(path)})
        elif call == "rename":
            self.name({more[0]: self.find(path), path: None})
        elif call == "write":
            file = self.find(path)
            assert int(more[0]) == len(file.seen)
            file.seen += bytes.fromhex(more[1])
        else:
            assert call == "sync"
            node = self.find(path)
            node.synced = node.seen.copy() if isinstance(node.seen, dict) else node.seen
            self.unsynced = [change for change in self.unsynced if change.directory is not node]

    def entries(self, directory, kept, prefix=""):
        names = dict(directory.synced)
        for change in kept:
            if change.directory is directory:
                names |= change.names
        for name, node in names.items():
            if node and isinstance(node.synced, dict):
                yield prefix + name, None
                yield from self.entries(node, kept, f"{prefix}{name}/")
            elif node:
                yield prefix + name, node.synced

    def trees_after_a_cut(self):
        """One for each choice among the changes that were not synced."""
        for count in range(len(self.unsynced) + 1):
            for kept in itertools.combinations(self.unsynced, count):
                yield dict(self.entries(self.top, kept))
