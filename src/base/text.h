/* Building a string. Running out of memory sticks, so one check at the end is enough. */
#ifndef PN_BASE_TEXT_H
#define PN_BASE_TEXT_H

#include "base/alloc.h"
#include "base/error.h"

/* Starts as {0}. */
typedef struct pn_text {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} pn_text;

void pn_text_add(pn_text *text, const char *more);
void pn_text_add_bytes(pn_text *text, const void *bytes, size_t size);
PN_PRINTF(2, 3) void pn_text_format(pn_text *text, const char *format, ...);

/* What there is so far, for a message. Never NULL. */
const char *pn_text_view(const pn_text *text);

/* Moves the string out, to be ended by pn_free(). The text is left empty either way. */
PN_STATUS pn_text_finish(pn_text *text, char **out, pennon_error *error);
/* Likewise, into an arena. The first gives NULL if memory ran out. */
char *pn_text_keep(pn_text *text, pn_arena *arena);
PN_STATUS pn_text_store(pn_text *text, pn_arena *arena, const char **out, pennon_error *error);
void pn_text_release(pn_text *text);

#endif
