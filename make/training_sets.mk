# make test-training-sets  runs a Feast row of the benchmark on tiny data. It fails unless Pennon's
#                          store and Feast's DuckDB store give the same training set.

TESTS += test-training-sets
.PHONY: test-training-sets

performance test-training-sets: export PENNON_BENCH_FEAST = $(FEAST_PYTHON)
performance: feast-venv

test-training-sets: dev feast-venv $(VENV)/.bench
	PENNON_BUILD=build/dev $(VENV_PYTHON) -m bench feast-1m --scale 0.002 --repeats 1 \
	    --data build/training-sets
