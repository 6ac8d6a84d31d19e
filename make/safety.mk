# make tsan      runs the test of threads under ThreadSanitizer

TESTS += tsan
# It counts descriptors, and pylance takes long to index its table under ASan.
UNSANITIZED_TESTS += tests/safety/test_open_files.py
.PHONY: tsan

WITH_TSAN = -DPENNON_SANITIZE=thread -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1

# ThreadSanitizer does not follow a child that is forked from threads.
tsan: $(VENV)/.tests
	@$(NEED) build test
	$(call configure,tsan,$(WITH_TSAN) -DPENNON_PYTHON=OFF -DPENNON_TESTS=ON)
	$(call compile,tsan) --target stress_threads
	PENNON_BUILD=build/tsan $(VENV_PYTHON) -m pytest -q tests/safety/test_threads.py -k "not fork" $(ARGS)
