/* The system's libcurl, and the process's idle handles, each of which keeps its connections open.
 * The library is loaded at the first request, so its functions are called through pn_curl. */
#ifndef PN_STORAGE_HTTP_CURL_H
#define PN_STORAGE_HTTP_CURL_H

#include <curl/curl.h>

#include "base/error.h"

typedef struct pn_curl_functions {
    __typeof__(curl_easy_setopt) *setopt;
    __typeof__(curl_easy_getinfo) *getinfo;
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_strerror) *strerror;
} pn_curl_functions;

/* Usable once a handle has been taken. */
extern pn_curl_functions pn_curl;

/* A handle with no option set, for one thread, until it is given back. */
PN_STATUS pn_curl_take(CURL **handle, pennon_error *error);
void pn_curl_give_back(CURL *handle);

/* One lock for the little that remote stores share. It is held only for moments, and across fork().
 */
void pn_network_lock(void);
void pn_network_unlock(void);

#endif
