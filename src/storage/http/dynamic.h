/* Libraries that are loaded when first needed, so that local reads never pay for them. */
#ifndef PN_STORAGE_HTTP_DYNAMIC_H
#define PN_STORAGE_HTTP_DYNAMIC_H

#include "base/common.h"

typedef struct pn_symbol {
    const char *name;
    void *address; /* of the function pointer to fill */
} pn_symbol;

/* Fills the symbols from the first of `files`, which ends with NULL, that has them all. The library
 * stays loaded. */
bool pn_load_library(const char *const *files, const pn_symbol *symbols, size_t count);

#endif
