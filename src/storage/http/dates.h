/* The two spellings of a time that servers use, to and from Unix time. */
#ifndef PN_STORAGE_HTTP_DATES_H
#define PN_STORAGE_HTTP_DATES_H

#include "base/alloc.h"

int64_t pn_now_ms(void);

/* "2026-03-01T12:00:00.25Z", with any offset, or "Sun, 01 Mar 2026 12:00:00 GMT". False for NULL.
 */
bool pn_date_parse(const char *text, int64_t *out_ms);

/* The second spelling of now. NULL if memory ran out. */
const char *pn_http_date(pn_arena *arena);

typedef struct pn_date_text {
    char text[32];
} pn_date_text;

/* `format` is strftime()'s, and has only numbers. */
pn_date_text pn_date_print(int64_t ms, const char *format);

#endif
