# make test-feast  runs the Feast store's tests, on both engines; ARGS go to pytest
# make feast-venv  installs Feast, which needs an older pandas than the other tests use, into TOOLS

TESTS += test-feast

FEAST_VENV = $(abspath $(TOOLS))/feast
FEAST_PYTHON = $(FEAST_VENV)/bin/python

.PHONY: test-feast feast-venv

test-feast: export PENNON_COMET_JAR = $(COMET_JAR)
test-feast: jars pyspark-4 feast-venv comet-jar servers
	PENNON_BUILD=build/dev PYTHONPATH=$(PYSPARK_4) $(FEAST_PYTHON) -m pytest -q tests/feast_store $(ARGS)

feast-venv: $(FEAST_VENV)/.installed

$(FEAST_VENV)/.installed: tests/feast_store/requirements.txt | need-python
	test -x $(FEAST_VENV)/bin/pip || $(PYTHON) -m venv $(FEAST_VENV)
	$(FEAST_PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@
