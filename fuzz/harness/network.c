/* libcurl, as a server that answers from the bundle. A request gets the first of these:
 *
 *   a file named "reply WORDS", where the URL holds WORDS   header lines, an empty line, a body;
 *                                                           each is sent once, and the last again
 *   the file that the URL leads to                          whole, or the range that was asked for
 *   status 404 */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/sandbox.h"
#include "storage/http/curl.h"

/* After so many requests the server has no more replies, which ends any cycle of pages. */
enum { MOST_REPLIES = 64, PIECE_SIZE = 1000 };

typedef size_t (*receive_fn)(char *bytes, size_t one, size_t size, void *user);

typedef struct request {
    const char *url;
    const struct curl_slist *headers;
    receive_fn on_header, on_body;
    void *user;
    line location;
} request;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t sent; /* a bit for each file */
static size_t reply_count;

void pn_network_lock(void) { pthread_mutex_lock(&lock); }

void pn_network_unlock(void) { pthread_mutex_unlock(&lock); }

void network_reset(void) { sent = reply_count = 0; }

static CURLcode set_option(CURL *handle, CURLoption option, ...) {
    request *r = handle;
    va_list value;
    va_start(value, option);
    if (option == CURLOPT_URL) r->url = va_arg(value, const char *);
    if (option == CURLOPT_HTTPHEADER) r->headers = va_arg(value, const struct curl_slist *);
    if (option == CURLOPT_HEADERFUNCTION) r->on_header = va_arg(value, receive_fn);
    if (option == CURLOPT_WRITEFUNCTION) r->on_body = va_arg(value, receive_fn);
    if (option == CURLOPT_WRITEDATA) r->user = va_arg(value, void *);
    va_end(value);
    return CURLE_OK;
}

static CURLcode get_redirect(CURL *handle, CURLINFO what, ...) {
    if (what != CURLINFO_REDIRECT_URL) return CURLE_UNKNOWN_OPTION;
    const request *r = handle;
    va_list value;
    va_start(value, what);
    *va_arg(value, const char **) = pn_without_prefix(r->location.text, "Location: ");
    va_end(value);
    return CURLE_OK;
}

static const bundle_file *scripted_reply(const char *url) {
    const bundle *files = sandbox_files();
    const bundle_file *found = NULL;
    pn_network_lock();
    for (size_t i = 0; i < files->count && reply_count < MOST_REPLIES; i++) {
        const char *words = pn_without_prefix(files->files[i].name, "reply ");
        if (!words || !strstr(url, words)) continue;
        found = &files->files[i];
        if (sent >> i & 1) continue;
        sent |= (uint64_t)1 << i;
        break;
    }
    reply_count += found != NULL;
    pn_network_unlock();
    return found;
}

/* Sends lines up to an empty one, and returns what follows that. */
static pn_bytes send_headers(request *r, pn_bytes reply) {
    for (line header; next_line(&reply, &header) && header.text[0];) {
        if (pn_without_prefix(header.text, "Location: ")) r->location = header;
        r->on_header(header.text, 1, strlen(header.text), r->user);
    }
    return reply;
}

static CURLcode send_body(request *r, pn_bytes body) {
    for (size_t at = 0; at < body.size; at += PIECE_SIZE) {
        size_t size = pn_min(body.size - at, PIECE_SIZE);
        if (r->on_body((char *)body.data + at, 1, size, r->user) != size) return CURLE_WRITE_ERROR;
    }
    return CURLE_OK;
}

static CURLcode send_file(request *r, pn_bytes content) {
    const char *range = NULL;
    for (const struct curl_slist *header = r->headers; header && !range; header = header->next)
        range = pn_without_prefix(header->data, "Range: bytes=");
    char *dash = NULL, head[128];
    uint64_t first = range ? pn_min(strtoull(range, &dash, 10), content.size) : 0;
    uint64_t end = range ? pn_min(strtoull(dash + 1, NULL, 10) + 1, content.size) : content.size;
    snprintf(head, sizeof head, "HTTP/1.1 %d\nContent-Range: bytes %" PRIu64 "-%" PRIu64 "/%zu\n",
             range ? (first < end ? 206 : 416) : 200, first, end - 1, content.size);
    send_headers(r, pn_bytes_of(head));
    return send_body(r, (pn_bytes){content.data + first, end - first});
}

static CURLcode perform(CURL *handle) {
    request *r = handle;
    const bundle_file *reply = scripted_reply(r->url), *file = sandbox_find(r->url);
    if (file && !reply) return send_file(r, file->content);
    return send_body(r, send_headers(r, reply ? reply->content : pn_bytes_of("HTTP/1.1 404\n")));
}

static const char *explain(CURLcode code) {
    (void)code;
    return "the transfer failed";
}

pn_curl_functions pn_curl = {set_option, get_redirect, perform, explain};

pennon_status pn_curl_take(CURL **handle, pennon_error *error) {
    *handle = calloc(1, sizeof(request));
    return *handle ? PENNON_OK : pn_out_of_memory(error);
}

void pn_curl_give_back(CURL *handle) { free(handle); }
