"""What the Python tests share."""

from support.build import BUILD, COMMAND, ROOT, native_environment, run_python
from support.compare import assert_tables_equal
from support.rounds import rounds
from support.tables import write_table

__all__ = [
    "BUILD",
    "COMMAND",
    "ROOT",
    "assert_tables_equal",
    "native_environment",
    "rounds",
    "run_python",
    "write_table",
]
