# make test-arm   cross-compiles everything for 64-bit ARM, runs the C tests under qemu, and compares
#                 that build of the command with this machine's. It takes Debian's arm64 packages.

ARM_LIBRARIES = $(abspath $(TOOLS))/arm64
ARM_EMULATOR = qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu
FOR_ARM = -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
          -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
          -DCMAKE_LIBRARY_PATH=$(ARM_LIBRARIES)/usr/lib/aarch64-linux-gnu \
          -DCMAKE_CROSSCOMPILING_EMULATOR="$$(echo $(ARM_EMULATOR) | tr ' ' ';')"

.PHONY: arm test-arm

# On an ARM machine the other tests are these.
ifeq ($(shell uname -m),x86_64)
TESTS += test-arm
NEEDS += arm
endif

arm: $(ARM_LIBRARIES)/.unpacked
	@$(NEED) build arm
	PKG_CONFIG_SYSROOT_DIR=$(ARM_LIBRARIES) \
	PKG_CONFIG_LIBDIR=$(ARM_LIBRARIES)/usr/lib/aarch64-linux-gnu/pkgconfig \
	    $(call configure,arm,$(FOR_ARM) -DPENNON_PYTHON=OFF -DPENNON_TESTS=ON -DPENNON_WERROR=ON)
	$(call compile,arm)

test-arm: dev arm
	$(CTEST) build/arm
	PENNON_BUILD=build/dev PENNON_ARM_COMMAND="$(ARM_EMULATOR) build/arm/pennon" $(PYTEST) tests/arm

$(ARM_LIBRARIES)/.unpacked: scripts/arm-libraries
	@$(NEED) build
	scripts/arm-libraries $(ARM_LIBRARIES)
	@touch $@
