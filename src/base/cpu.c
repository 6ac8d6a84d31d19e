#include "base/cpu.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

static pn_isa detect_isa(void) {
    const char *setting = getenv("PENNON_SIMD");
    if (setting && strcmp(setting, "off") == 0) return PN_ISA_SCALAR;
#if PN_X86_64
    /* Every CPU with these three has the rest of PN_TARGET_AVX2. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))
        return PN_ISA_AVX2;
#endif
    return PN_ARM64 ? PN_ISA_NEON : PN_ISA_SCALAR;
}

pn_isa pn_cpu_isa(void) {
    static atomic_int known = -1;
    int isa = atomic_load_explicit(&known, memory_order_relaxed);
    if (isa < 0) {
        isa = (int)detect_isa();
        atomic_store_explicit(&known, isa, memory_order_relaxed);
    }
    return (pn_isa)isa;
}

size_t pn_cpu_current(void) {
#ifdef __linux__
    int core = sched_getcpu();
    if (core > 0) return (size_t)core;
#endif
    return 0;
}

uint64_t pn_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
