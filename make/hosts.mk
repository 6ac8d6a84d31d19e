# make test-oldest-hosts  runs the tests of Polars, DuckDB and DataFusion on the oldest releases that
#                         are supported; ARGS go to pytest. To try others, set HOSTS:
#                         make test-oldest-hosts HOSTS="duckdb==1.5.6 datafusion==53.0.0"

TESTS += test-oldest-hosts

# The floors of the extras in pyproject.toml. tests/requirements.txt has the newest releases.
HOSTS = polars==1.44.1 polars-runtime-32==1.44.1 duckdb==1.4.0 datafusion==50.0.0 pyarrow==21.0.0
HOSTS_FOLDER = $(abspath $(TOOLS))/hosts-$(shell echo $(HOSTS) | cksum | cut -d ' ' -f 1)

.PHONY: test-oldest-hosts

# Only the newest release of a host can pose as a later one.
test-oldest-hosts: dev $(HOSTS_FOLDER)/.installed
	PENNON_BUILD=build/dev PYTHONPATH=$(HOSTS_FOLDER) $(PYTEST) \
	    tests/hosts/test_polars.py tests/hosts/test_sql_hosts.py tests/hosts/test_host_*.py \
	    --deselect tests/hosts/test_host_releases.py::test_a_later $(ARGS)

$(HOSTS_FOLDER)/.installed: | $(VENV)/.tests
	rm -rf $(@D)
	$(VENV_PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --target $(@D) $(HOSTS)
	@touch $@
