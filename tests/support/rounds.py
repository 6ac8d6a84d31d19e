"""How long the property tests run."""

import os


def rounds(default):
    """The number of seeds for a property test: $PENNON_TEST_ROUNDS if set, else `default`."""
    return int(os.environ.get("PENNON_TEST_ROUNDS") or default)
