# make feast-venv  installs Feast, which needs an older pandas than the other tests use, into TOOLS

FEAST_VENV = $(abspath $(TOOLS))/feast
FEAST_PYTHON = $(FEAST_VENV)/bin/python

.PHONY: feast-venv

feast-venv: $(FEAST_VENV)/.installed

$(FEAST_VENV)/.installed: tests/feast_store/requirements.txt | need-python
	test -x $(FEAST_VENV)/bin/pip || $(PYTHON) -m venv $(FEAST_VENV)
	$(FEAST_PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@
