"""These tests need the command built for ARM, which `make test-arm` provides."""

import os

collect_ignore_glob = [] if "PENNON_ARM_COMMAND" in os.environ else ["*"]
