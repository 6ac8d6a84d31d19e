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

/* The "host:9000" of "https://user@host:9000/path?query", and the rest after it. */
pn_bytes pn_url_host(const char *url);
const char *pn_url_path(const char *url);

/* Whether scheme, host and port are spelled alike. */
bool pn_url_same_origin(const char *a, const char *b);

#endif
