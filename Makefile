# make demo      builds the command and runs it on the example table
# make           builds the libraries and the command in build/release
# make install   installs them, with the headers, under PREFIX
# make test      runs the C and Python tests that need only packages from Debian and PyPI
# make quick     runs those and the tests against storage servers, all in build/dev
# make test-all  runs every test: also the JVM hosts, the sanitizers, ARM, fuzzing and packaging
# make lint      checks the format and runs the linters
# make check     does test-all and lint together, as CI does
# make format    formats the C, the Python and the Java
# make bench     compares with pylance; ARGS go to `python -m bench`
# make clean     removes build/
#
# ARGS go to pytest, as in: make test ARGS="-k take"
#
# Missing system packages are installed on Debian and named elsewhere. Python packages go into VENV,
# the storage servers that the tests start into PENNON_SERVERS, which takes micromamba, npm and Go,
# and other downloads into TOOLS. The files in make/ add their parts to TESTS, LINTS and FORMATS, and the
# system packages that those need to NEEDS.

PREFIX ?= /usr/local
PYTHON ?= python3
VENV ?= build/venv
TOOLS ?= build/tools
PENNON_SERVERS ?= build/servers
export PENNON_SERVERS
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SUITES_AT_ONCE ?= 3
CMAKE_ARGS ?=
ARGS ?=

# The tests start hundreds of interpreters, and each would compile all that it imports again.
unexport PYTHONDONTWRITEBYTECODE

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

# $(call together,TARGETS) makes several at once, so that a download or a suite of one process does
# not leave cores idle. System packages must be there first: apt may replace a compiler in use.
together = $(MAKE) --no-print-directory --jobs=$(SUITES_AT_ONCE) --output-sync=target --keep-going $(1)
ifeq ($(MAKELEVEL),0)
.NOTPARALLEL:
endif

.PHONY: all demo install test quick test-all check test-c test-python test-servers sanitize lint \
        lint-c lint-python format bench clean dev dev-build servers need-python

all:
	@$(NEED) build
	$(call configure,release,-DPENNON_PYTHON=OFF)
	$(call compile,release)

demo: all
	@examples/demo.sh build/release/pennon

install: all
	cmake --install build/release --prefix $(PREFIX)

include $(sort $(wildcard make/*.mk))

test:
	@$(NEED) build python test
	@+$(call together,dev-build $(VENV)/.bench)
	@$(MAKE) --no-print-directory test-c test-python

quick: test-c servers $(VENV)/.bench
	PENNON_BUILD=build/dev $(PYTEST) $(ARGS)

# Those that can use every core come last, to fill the gaps that the others leave.
ALL_TESTS = $(TESTS) sanitize test-c test-python test-servers

check: ALL_TESTS += lint
check: NEEDS += lint
test-all check:
	@$(NEED) build python test servers $(NEEDS)
	@+$(call together,$(ALL_TESTS))
	@$(MAKE) --no-print-directory test-fuzz

test-c: dev-build
	$(CTEST) build/dev

# With no servers to find, a test that needs one and is not marked fails on every machine.
test-python: dev $(VENV)/.bench
	PENNON_BUILD=build/dev PENNON_SERVERS=/nonexistent $(PYTEST) -m "not server" $(ARGS)

test-servers: dev servers $(VENV)/.bench
	PENNON_BUILD=build/dev $(PYTEST) -m server $(ARGS)

# ASan spends a seventh of its time noting where each block was allocated. It finds the same without,
# and a test that is run again by hand reports the whole stacks.
sanitize: servers $(VENV)/.tests
	@$(NEED) build test
	$(call configure,asan,$(WITH_PYTHON) $(WITH_SANITIZERS) -DPENNON_TESTS=ON)
	$(call compile,asan)
	$(CTEST) build/asan
	PENNON_BUILD=build/asan ASAN_OPTIONS=malloc_context_size=2 $(PYTEST) $(SANITIZED_SHARE) $(ARGS)

lint: $(LINTS) lint-python lint-c

lint-python: $(VENV)/.tests
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m mypy

lint-c: dev-build
	@$(NEED) lint
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo clang-tidy && ls -S $(filter %.c,$(C_FILES)) | \
	    xargs -n 1 -P $(JOBS) clang-tidy -p build/dev --quiet --extra-arg=-fno-caret-diagnostics

format: $(VENV)/.tests $(FORMATS)
	@$(NEED) lint
	@clang-format -i $(C_FILES)
	$(VENV_PYTHON) -m ruff check --quiet --fix-only
	$(VENV_PYTHON) -m ruff format

bench: $(VENV)/.bench
	@$(NEED) build dictionaries
	$(call configure,release,$(WITH_PYTHON))
	$(call compile,release)
	PENNON_BUILD=build/release PYTHONPATH=build/release/python $(VENV_PYTHON) -m bench $(ARGS)

clean:
	rm -rf build

dev: dev-build $(VENV)/.tests

# An optimised build of everything, in which a compiler's warning is an error.
dev-build: | $(VENV)/pyvenv.cfg
	@$(NEED) build test
	$(call configure,dev,$(WITH_PYTHON) -DPENNON_TESTS=ON -DPENNON_WERROR=ON)
	$(call compile,dev)

servers:
	@$(NEED) servers
	@scripts/servers $(PENNON_SERVERS)

need-python:
	@$(NEED) python

$(VENV)/pyvenv.cfg: | need-python
	$(PYTHON) -m venv $(VENV)

$(VENV)/.tests: tests/requirements.txt | $(VENV)/pyvenv.cfg
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(VENV)/.bench: bench/requirements.txt $(VENV)/.tests
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check -r $< -r tests/requirements.txt
	@touch $@
