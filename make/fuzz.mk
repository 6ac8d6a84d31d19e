# make fuzz           runs each of FUZZERS for FUZZ_SECONDS, under ASan and UBSan
# make fuzz-coverage  lists the functions that the inputs kept so far do not reach
# make damage         reads DAMAGE_TRIALS seeded truncations and byte changes
# make test-fuzz      does a little of the first and the last, after the regression inputs

# The fuzzers run by the clock, so `make test-all` gives them the machine once the rest is done.
TESTS += fuzzers
NEEDS += fuzz

FUZZERS ?= $(sort $(basename $(notdir $(wildcard fuzz/targets/*.c))))
FUZZ_SECONDS ?= 600
FUZZ_CORPUS ?= build/fuzz/corpus
DAMAGE_TRIALS ?= 100000

FUZZ_SEEDS = build/fuzz/seeds
WITH_FUZZERS = -DCMAKE_C_COMPILER=clang -DPENNON_FUZZ=ON -DPENNON_PYTHON=OFF -DCMAKE_BUILD_TYPE=Debug
WITH_GUIDANCE = -DPENNON_SANITIZE=address,undefined,fuzzer-no-link \
                -DCMAKE_C_FLAGS_DEBUG="-O1 -gline-tables-only"
WITH_COUNTERS = -DCMAKE_C_FLAGS_DEBUG="-fprofile-instr-generate -fcoverage-mapping"

.PHONY: fuzzers fuzz fuzz-coverage damage test-fuzz

fuzzers: $(FUZZ_SEEDS)/.written
	@$(NEED) build fuzz
	$(call configure,fuzz,$(WITH_FUZZERS) $(WITH_GUIDANCE))
	$(call compile,fuzz) --target fuzzers

fuzz: fuzzers
	@printf '%s\n' $(FUZZERS) | xargs -n 1 -P $(JOBS) fuzz/run $(FUZZ_CORPUS) $(FUZZ_SECONDS)

damage: fuzzers
	@cd build/fuzz && fuzz/damage 0 $(DAMAGE_TRIALS) seeds/pages/* seeds/manifest/* \
	    seeds/row_lists/* seeds/indexes/*

test-fuzz:
	$(MAKE) fuzz damage FUZZ_SECONDS=4 DAMAGE_TRIALS=1000

fuzz-coverage: $(FUZZ_SEEDS)/.written
	@$(NEED) build fuzz
	$(call configure,coverage,$(WITH_FUZZERS) $(WITH_COUNTERS))
	$(call compile,coverage) --target fuzzers
	@fuzz/coverage $(FUZZ_CORPUS) $(FUZZERS)

$(FUZZ_SEEDS)/.written: $(wildcard fuzz/seeds/*.py) $(VENV)/.tests
	RUST_LOG=off PYTHONPATH=fuzz:tests $(VENV_PYTHON) -m seeds $(@D)
	@touch $@
