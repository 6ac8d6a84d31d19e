# make performance   runs every row of the benchmark into docs/performance.md and its charts. ARGS go
#                    to `python -m bench`: make performance ARGS="'scan-*' lookup" reruns those rows.
#
# Rows that need another environment add it to this target's prerequisites and exports.

RECALL_PACKAGES = $(abspath $(TOOLS))/recall

.PHONY: performance

performance: export PENNON_BENCH_RECALL = $(RECALL_PACKAGES)
performance: $(RECALL_PACKAGES)/.installed
	$(MAKE) bench ARGS="--page docs/performance.md $(ARGS)"

$(RECALL_PACKAGES)/.installed: bench/requirements-recall.txt | $(VENV)/.tests
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check --upgrade --target $(@D) -r $<
	@touch $@
