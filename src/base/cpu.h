/* Choosing kernels at run time. A family of kernels is a struct of function pointers with one
 * constant table per instruction set, found by a function that takes a pn_isa. The engine passes
 * pn_cpu_isa(); tests compare that table with the PN_ISA_SCALAR one. */
#ifndef PN_BASE_CPU_H
#define PN_BASE_CPU_H

#include "base/common.h"

#if defined(__x86_64__)
#define PN_X86_64 1
#define PN_TARGET_AVX2 __attribute__((target("avx2,fma,f16c,bmi,bmi2,popcnt")))
#else
#define PN_X86_64 0
#endif

#if defined(__aarch64__) && defined(__ARM_NEON)
#define PN_ARM64 1
#else
#define PN_ARM64 0
#endif

typedef enum pn_isa {
    PN_ISA_SCALAR,
    PN_ISA_AVX2, /* with the other extensions of PN_TARGET_AVX2 */
    PN_ISA_NEON  /* as every ARMv8.0 has it */
} pn_isa;

/* The best that this CPU has, unless the environment says PENNON_SIMD=off. */
pn_isa pn_cpu_isa(void);

/* The core that this thread is running on for now, or 0 where the system does not tell. */
size_t pn_cpu_current(void);

/* A clock that never goes back. */
uint64_t pn_clock_ns(void);

#endif
