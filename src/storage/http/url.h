/* Writing the parts of URLs and of headers. What these return is in the arena, and NULL if memory
 * ran out. */
#ifndef PN_STORAGE_HTTP_URL_H
#define PN_STORAGE_HTTP_URL_H

#include "base/alloc.h"
#include "base/text.h"

/* Percent-encodes all but letters, digits, "-._~" and the characters of `keep`. */
void pn_url_encode(pn_text *out, const char *text, const char *keep);

/* Adds name=value to a query or a form, after "&" unless it is empty or ends with "?". A NULL value
 * adds nothing. */
void pn_url_parameter(pn_text *out, const char *name, const char *value);

/* Moves a text into the arena, and leaves it empty. */
char *pn_text_keep(pn_text *text, pn_arena *arena);

/* The "host:9000" of "https://user@host:9000/path?query", and the rest after it. */
pn_bytes pn_url_host(const char *url);
const char *pn_url_path(const char *url);

/* Whether scheme, host and port are spelled alike. */
bool pn_url_same_origin(const char *a, const char *b);

/* The alphabet for URLs comes without padding. */
char *pn_base64_encode(pn_arena *arena, pn_bytes bytes, bool for_url);
/* `out` has room for strlen(text) bytes. False if the text is not base64. */
bool pn_base64_decode(const char *text, uint8_t *out, size_t *size);

#endif
