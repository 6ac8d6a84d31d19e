"""python -m pennon.feast check [REPOSITORY]"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from feast import FeatureStore
from feast.errors import FeastError
from feast.repo_config import FeastConfigError
from feast.repo_operations import parse_repo
from feast.utils import get_default_yaml_file_path

from pennon._errors import Error
from pennon.feast._check import Finding, check


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m pennon.feast")
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "check", help="compare the definitions with the registry, the tables and their indexes"
    )
    command.add_argument("repository", nargs="?", default=".", help="default: this folder")
    command.add_argument("-f", "--feature-store-yaml", help="default: the repository's")
    command.add_argument("--strict", action="store_true", help="fail on warnings too")
    arguments = parser.parse_args()

    repository = Path(arguments.repository).resolve()
    yaml = Path(arguments.feature_store_yaml or get_default_yaml_file_path(repository)).resolve()
    for path in (repository, yaml):
        if not path.exists():
            command.error(f"there is no {path}")
    try:
        findings = _check_repository(repository, yaml)
    except (Error, FeastError, FeastConfigError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    for finding in findings:
        print(finding)
    if not findings:
        print("The definitions, the registry and the tables agree.")
    return int(any(arguments.strict or finding.level == "error" for finding in findings))


def _check_repository(repository: Path, yaml: Path) -> list[Finding]:
    """Imports the definitions as the feast command does."""
    os.chdir(repository)
    sys.path.append(str(repository))
    sys.dont_write_bytecode = True
    contents = parse_repo(repository)
    store = FeatureStore(str(repository), fs_yaml_file=yaml)
    return check(store, [*contents.feature_views, *contents.stream_feature_views])


if __name__ == "__main__":
    sys.exit(main())
