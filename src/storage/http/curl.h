/* The system's libcurl, and the process's idle handles, each of which keeps its connections open.
 * The few numbers that we need are part of libcurl's ABI, so building takes none of its headers. */
#ifndef PN_STORAGE_HTTP_CURL_H
#define PN_STORAGE_HTTP_CURL_H

#include "base/error.h"

enum {
    CURLOPT_POSTFIELDSIZE = 60,
    CURLOPT_SSL_VERIFYPEER = 64,
    CURLOPT_SSL_VERIFYHOST = 81,
    CURLOPT_HTTP_VERSION = 84,
    CURLOPT_BUFFERSIZE = 98,
    CURLOPT_NOSIGNAL = 99,
    CURLOPT_CONNECTTIMEOUT_MS = 156,
    CURLOPT_TCP_KEEPALIVE = 213,
    CURLOPT_PATH_AS_IS = 234,
    CURLOPT_SUPPRESS_CONNECT_HEADERS = 265,
    CURLOPT_NOPROGRESS = 43,
    CURLOPT_WRITEDATA = 10001,
    CURLOPT_URL = 10002,
    CURLOPT_PROXY = 10004,
    CURLOPT_POSTFIELDS = 10015,
    CURLOPT_USERAGENT = 10018,
    CURLOPT_HTTPHEADER = 10023,
    CURLOPT_HEADERDATA = 10029,
    CURLOPT_CUSTOMREQUEST = 10036,
    CURLOPT_XFERINFODATA = 10057,
    CURLOPT_CAINFO = 10065,
    CURLOPT_NOPROXY = 10177,
    CURLOPT_WRITEFUNCTION = 20011,
    CURLOPT_HEADERFUNCTION = 20079,
    CURLOPT_XFERINFOFUNCTION = 20219,

    CURLINFO_REDIRECT_URL = 0x100000 + 31,
    CURL_HTTP_VERSION_1_1 = 2,
    CURL_GLOBAL_DEFAULT = 3,

    CURLE_OK = 0,
    CURLE_UNSUPPORTED_PROTOCOL = 1,
    CURLE_URL_MALFORMAT = 3,
    CURLE_COULDNT_RESOLVE_HOST = 6,
    CURLE_OUT_OF_MEMORY = 27,
    CURLE_PEER_FAILED_VERIFICATION = 60,
    CURLE_SSL_CACERT_BADFILE = 77,
};

/* struct curl_slist */
typedef struct pn_curl_line {
    char *text;
    struct pn_curl_line *next;
} pn_curl_line;

typedef struct pn_curl_functions {
    int (*setopt)(void *handle, int option, ...);
    int (*getinfo)(void *handle, int what, ...);
    int (*perform)(void *handle);
    const char *(*strerror)(int code);
} pn_curl_functions;

/* Usable once a handle has been taken. */
extern pn_curl_functions pn_curl;

/* A handle with no option set, for one thread, until it is given back. */
PN_STATUS pn_curl_take(void **handle, pennon_error *error);
void pn_curl_give_back(void *handle);

/* One lock for the little that remote stores share. It is held only for moments, and across fork().
 */
void pn_network_lock(void);
void pn_network_unlock(void);

#endif
