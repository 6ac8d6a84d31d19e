# make dist       builds the self-contained wheel and the jars in dist/
# make test-dist  installs them, and the package from git, into new environments and uses them

TESTS += test-dist

TOOLCHAIN = $(abspath $(TOOLS))/toolchain

.PHONY: dist test-dist

dist: $(TOOLCHAIN)/.installed
	@$(NEED) build java
	scripts/dist $(TOOLCHAIN) $(abspath build/dist) $(abspath dist)

test-dist: dist dev pyspark-4
	PENNON_TOOLCHAIN=$(TOOLCHAIN) PENNON_PYSPARK=$(PYSPARK_4) $(PYTEST) tests/installing $(ARGS)

$(TOOLCHAIN)/.installed: scripts/toolchain
	scripts/toolchain $(@D)
	@touch $@
