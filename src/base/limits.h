/* What this process may use of the machine, which in a container is less than there is. */
#ifndef PN_BASE_LIMITS_H
#define PN_BASE_LIMITS_H

#include "base/common.h"

typedef struct pn_limits {
    size_t cores;
    uint64_t memory;
} pn_limits;

/* From its affinity, its resource limits and its control groups. */
pn_limits pn_limits_find(void);

/* Those of the control groups alone, in either version; the largest values where there is none. The
 * files are looked for below `root`, which is "" outside of tests. */
pn_limits pn_limits_of_groups(const char *root);

#endif
