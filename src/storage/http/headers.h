/* The headers of a request that is being put together. Running out of memory sticks, so one check
 * at the end is enough. */
#ifndef PN_STORAGE_HTTP_HEADERS_H
#define PN_STORAGE_HTTP_HEADERS_H

#include "base/alloc.h"
#include "base/error.h"

/* Starts as {.arena = ...}. Names and values are borrowed. */
typedef struct pn_headers {
    pn_arena *arena;
    pennon_option *items; /* in the order of their names, as signatures need them */
    size_t count, capacity;
    bool failed;
} pn_headers;

/* Replaces one of the same name, in either case. A NULL value means that memory ran out. */
void pn_headers_set(pn_headers *headers, const char *name, const char *value);
/* A NULL value adds nothing. */
void pn_headers_set_optional(pn_headers *headers, const char *name, const char *value);
void pn_headers_set_bearer(pn_headers *headers, const char *token);
/* From "USER:PASSWORD". */
void pn_headers_set_basic(pn_headers *headers, const char *credential);

/* NULL if there is none. */
const char *pn_headers_get(const pn_headers *headers, const char *name);

#endif
