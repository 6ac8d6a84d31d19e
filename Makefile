# make demo      builds the command and runs it on the example table
# make           builds the libraries and the command in build/release
# make install   installs them, with the headers, under PREFIX
# make test      runs every test, then the C tests and most table tests under ASan and UBSan
# make quick     builds and tests in build/dev alone; ARGS go to pytest: make quick ARGS="-k take"
# make lint      checks the format and runs the linters
# make format    formats the C and the Python
# make bench     compares with pylance; ARGS go to `python -m bench`
# make clean     removes build/
#
# Missing system packages are installed on Debian and named elsewhere. Python packages go into VENV,
# the storage servers that the tests start into PENNON_SERVERS, which takes micromamba and npm, and
# other downloads into TOOLS. The files in make/ add their parts to TESTS, LINTS and FORMATS.

PREFIX ?= /usr/local
PYTHON ?= python3
VENV ?= build/venv
TOOLS ?= build/tools
PENNON_SERVERS ?= build/servers
export PENNON_SERVERS
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_ARGS ?=
ARGS ?=

NEED = PYTHON=$(PYTHON) scripts/need
VENV_PYTHON = $(abspath $(VENV))/bin/python
WITH_PYTHON = -DPENNON_PYTHON=ON -DPython_EXECUTABLE=$(VENV_PYTHON)
WITH_SANITIZERS = -DPENNON_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir
PYTEST = $(VENV_PYTHON) -m pytest -q -n $(JOBS) --dist worksteal
C_FILES = $(sort $(shell find . -name build -prune -o -name '*.[ch]' -print))

# These say nothing more under the sanitizers: they time things, move gigabytes or run other tools.
UNSANITIZED_TESTS = tests/project/test_bench.py tests/project/test_embedding.py tests/format/test_large_batches.py \
                    tests/python/test_python_package.py $(wildcard tests/hosts/test_host_*.py)
# ASan's allocator can deadlock in a child forked from threads, and the Ctrl-C tests take minutes.
# The hosts' long tests spend their time in the hosts, and resident memory measures ASan itself.
SANITIZED_SHARE = --ignore=tests/hosts/test_sql_hosts.py --deselect tests/hosts/test_polars.py::test_random \
                  $(UNSANITIZED_TESTS:%=--ignore=%) -k "not fork and not ctrl_c and not memory_level"

# $(call configure,NAME,OPTIONS) sets up build/NAME, and $(call compile,NAME) builds it.
configure = cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(2) $(CMAKE_ARGS)
compile = cmake --build build/$(1) -j $(JOBS)

.PHONY: all demo install test quick sanitize lint format bench clean dev servers need-python
.NOTPARALLEL:

all:
	@$(NEED) build
	$(call configure,release,-DPENNON_PYTHON=OFF)
	$(call compile,release)

demo: all
	@examples/demo.sh build/release/pennon

install: all
	cmake --install build/release --prefix $(PREFIX)

include $(sort $(wildcard make/*.mk))

test: quick sanitize $(TESTS)

quick: dev servers $(VENV)/.bench
	$(CTEST) build/dev
	PENNON_BUILD=build/dev $(PYTEST) $(ARGS)

sanitize: servers $(VENV)/.tests
	@$(NEED) build test
	$(call configure,asan,$(WITH_PYTHON) $(WITH_SANITIZERS) -DPENNON_TESTS=ON)
	$(call compile,asan)
	$(CTEST) build/asan
	PENNON_BUILD=build/asan $(PYTEST) $(SANITIZED_SHARE) $(ARGS)

lint: dev $(LINTS)
	@$(NEED) lint
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m mypy
	@echo clang-tidy && ls -S $(filter %.c,$(C_FILES)) | \
	    xargs -n 1 -P $(JOBS) clang-tidy -p build/dev --quiet --extra-arg=-fno-caret-diagnostics

format: $(VENV)/.tests $(FORMATS)
	@$(NEED) lint
	@clang-format -i $(C_FILES)
	$(VENV_PYTHON) -m ruff check --quiet --fix-only
	$(VENV_PYTHON) -m ruff format

bench: $(VENV)/.bench
	@$(NEED) build
	$(call configure,release,$(WITH_PYTHON))
	$(call compile,release)
	PENNON_BUILD=build/release PYTHONPATH=build/release/python $(VENV_PYTHON) -m bench $(ARGS)

clean:
	rm -rf build

# An optimised build of everything, in which a compiler's warning is an error.
dev: $(VENV)/.tests
	@$(NEED) build test
	$(call configure,dev,$(WITH_PYTHON) -DPENNON_TESTS=ON -DPENNON_WERROR=ON)
	$(call compile,dev)

servers:
	@$(NEED) servers
	@scripts/servers $(PENNON_SERVERS)

need-python:
	@$(NEED) python

$(VENV)/.tests: tests/requirements.txt | need-python
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(VENV)/.bench: bench/requirements.txt $(VENV)/.tests
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check -r $< -r tests/requirements.txt
	@touch $@
