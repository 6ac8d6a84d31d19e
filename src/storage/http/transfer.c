/* A range is filled only from bytes whose position is known: a 206 that starts where we asked, or a
 * 200, which starts at the beginning. */
#include "storage/http/transfer.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cpu.h"
#include "runtime/cancel_scope.h"
#include "storage/backend.h"
#include "storage/http/curl.h"

#define UNKNOWN UINT64_MAX

enum {
    DEFAULT_REPLY_LIMIT = 64 << 20,
    FAILURE_BODY_LIMIT = 64 << 10,
    RECEIVE_BUFFER = 64 << 10,
    SEND_BUFFER = 512 << 10,
    /* Each such amount earns an attempt another millisecond, so a trickle cannot hold it forever.
     */
    SLOWEST_BYTES_PER_MS = 4,
};

typedef struct transfer {
    const pn_http_request *request;
    pn_http_reply *reply;
    pn_transfer_advice *advice;
    pennon_error *error;
    pennon_status status; /* of a callback that ended the transfer */
    bool has_enough;      /* a callback ended it, and all is well */
    bool is_encoded;
    uint64_t length;      /* Content-Length */
    uint64_t range_start; /* of Content-Range */
    uint64_t received, sent;
    size_t body_offset; /* of what libcurl is given next */
    uint64_t started_ns, progress_ns;
} transfer;

/* UNKNOWN unless the text starts with a number of at most 18 digits. */
static uint64_t number_at(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits && digits <= 18 ? strtoull(text, NULL, 10) : UNKNOWN;
}

static const char *value_of(const char *line, const char *name) {
    size_t size = strlen(name);
    if (strncasecmp(line, name, size) != 0 || line[size] != ':') return NULL;
    return line + size + 1 + strspn(line + size + 1, " \t");
}

static void start_reply(transfer *t, int status) {
    t->reply->status = status;
    t->reply->header[0] = '\0';
    t->reply->total_size = t->length = t->range_start = UNKNOWN;
    t->is_encoded = false;
}

static void read_header(transfer *t, const char *line) {
    const char *value = value_of(line, "content-length");
    if (value) t->length = number_at(value);
    value = value_of(line, "content-range"); /* bytes 0-99/1234 */
    if (value && strncasecmp(value, "bytes ", 6) == 0 && strchr(value, '/')) {
        t->range_start = number_at(value + 6);
        t->reply->total_size = number_at(strchr(value, '/') + 1);
    }
    value = value_of(line, "content-encoding");
    if (value && value[0] && strcasecmp(value, "identity") != 0 &&
        strcasecmp(value, "aws-chunked") != 0) /* S3 repeats how an object was uploaded */
        t->is_encoded = true;
    value = value_of(line, "retry-after");
    if (value && number_at(value) != UNKNOWN)
        t->advice->retry_after_ms = pn_times(number_at(value), 1000);
    value = t->request->wanted_header ? value_of(line, t->request->wanted_header) : NULL;
    if (value && strlen(value) < sizeof t->reply->header)
        memcpy(t->reply->header, value, strlen(value) + 1);
}

static size_t on_header(char *bytes, size_t one, size_t size, void *user) {
    char line[512];
    (void)snprintf(line, sizeof line, "%.*s", (int)pn_min(size * one, sizeof line), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    if (strncmp(line, "HTTP/", 5) == 0 && strchr(line, ' ')) {
        start_reply(user, (int)pn_min(number_at(strchr(line, ' ') + 1), 999));
    } else {
        read_header(user, line);
    }
    return size;
}

static pennon_status passing_fault(transfer *t, const char *what) {
    t->advice->may_pass = true;
    return pn_fail(t->error, PENNON_STORAGE, "%s", what);
}

static pennon_status check_success(transfer *t) {
    if (t->is_encoded)
        return pn_fail(t->error, PENNON_STORAGE,
                       "the reply is compressed, which was not asked for");
    const pn_http_range *range = &t->request->range;
    if (t->reply->status == 206 ? !range->size || t->range_start != range->offset
                                : range->size && t->reply->status != 200)
        return passing_fault(t, "the server answered with another range than was asked for");
    return PENNON_OK;
}

static void fill_range(transfer *t, pn_bytes bytes) {
    const pn_http_range *range = &t->request->range;
    size_t *filled = &t->reply->range_filled;
    uint64_t position = (t->reply->status == 206 ? range->offset : 0) + t->received;
    size_t skip = pn_min(range->offset - pn_min(position, range->offset), bytes.size);
    size_t size = pn_min(bytes.size - skip, range->size - *filled);
    if (range->sink) {
        range->sink->put(range->sink, *filled, (pn_bytes){bytes.data + skip, size});
    } else {
        pn_copy((uint8_t *)range->into + *filled, bytes.data + skip, size);
    }
    *filled += size;
    t->has_enough = skip + size < bytes.size;
}

static pennon_status keep_bytes(transfer *t, pn_bytes bytes) {
    pn_buffer *body = &t->reply->body;
    if (!pn_http_succeeded(t->reply)) {
        t->has_enough = body->size + bytes.size > FAILURE_BODY_LIMIT;
        return pn_buffer_append(body, bytes.data, bytes.size, t->error);
    }
    PN_TRY(check_success(t));
    if (t->request->range.size) {
        fill_range(t, bytes);
        return PENNON_OK;
    }
    size_t limit = t->request->reply_limit ? t->request->reply_limit : DEFAULT_REPLY_LIMIT;
    if (bytes.size > limit - body->size || (t->length != UNKNOWN && t->length > limit))
        return pn_fail(t->error, PENNON_STORAGE, "the reply is longer than %zu bytes", limit);
    return pn_buffer_append(body, bytes.data, bytes.size, t->error);
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
    transfer *t = user;
    t->status = keep_bytes(t, (pn_bytes){(const uint8_t *)bytes, size * one});
    t->received += size;
    t->progress_ns = pn_clock_ns();
    return t->status == PENNON_OK && !t->has_enough ? size : 0;
}

static size_t on_send(char *into, size_t one, size_t room, void *user) {
    transfer *t = user;
    size_t size = pn_min(room * one, t->request->body.size - t->body_offset);
    if (size) memcpy(into, t->request->body.data + t->body_offset, size);
    t->body_offset += size;
    t->advice->was_sent = true;
    return size;
}

/* libcurl sends a request again by itself when a kept connection closes without a reply. */
static int on_rewind(void *user, curl_off_t offset, int origin) {
    transfer *t = user;
    if (offset != 0 || origin != SEEK_SET) return CURL_SEEKFUNC_FAIL;
    t->reply->is_in_doubt |= t->body_offset != 0;
    t->body_offset = 0;
    return CURL_SEEKFUNC_OK;
}

static int on_progress(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send;
    transfer *t = user;
    const pn_http_policy *policy = t->request->policy;
    uint64_t now = pn_clock_ns(), timeout_ms = policy->request_timeout_ms;
    if ((uint64_t)sent != t->sent) t->progress_ns = now;
    t->sent = (uint64_t)sent;
    if (t->status != PENNON_OK || t->has_enough) return 1;
    if (!policy->outlasts_cancellation) t->status = pn_cancel_scope_check(t->error);
    uint64_t earned_ms = (t->received + t->sent) / SLOWEST_BYTES_PER_MS;
    if (t->status == PENNON_OK && ((now - t->progress_ns) / 1000000 > timeout_ms ||
                                   (now - t->started_ns) / 1000000 > timeout_ms + earned_ms))
        t->status = passing_fault(t, "the request timed out (see request_timeout)");
    return t->status != PENNON_OK;
}

static bool add_line(pn_arena *arena, char *text, struct curl_slist **lines) {
    struct curl_slist *line = PN_NEW(arena, struct curl_slist, 1);
    if (!text || !line) return false;
    *line = (struct curl_slist){text, *lines};
    *lines = line;
    return true;
}

static pennon_status header_lines(const pn_http_request *request, pn_arena *arena,
                                  struct curl_slist **lines, pennon_error *error) {
    const pn_http_range *range = &request->range;
    bool fits =
        !range->size || add_line(arena,
                                 pn_arena_format(arena, "Range: bytes=%" PRIu64 "-%" PRIu64,
                                                 range->offset, range->offset + range->size - 1),
                                 lines);
    if (fits && request->method) fits = add_line(arena, pn_arena_strdup(arena, "Expect:"), lines);
    for (size_t i = 0; fits && i < request->headers.count; i++) {
        pennon_option header = request->headers.items[i];
        if (!header.key[0] || strpbrk(header.key, ": \t\r\n") || strpbrk(header.value, "\r\n"))
            return pn_invalid(error, "a header or a credential holds a line break or a bad name");
        fits = add_line(arena, pn_arena_format(arena, "%s: %s", header.key, header.value), lines);
    }
    return fits ? PENNON_OK : pn_out_of_memory(error);
}

/* These return nonzero if libcurl refused an option. */
static int set_authorities_text(CURL *handle, const char *text) {
#if CURL_AT_LEAST_VERSION(7, 77, 0)
    struct curl_blob blob = {(void *)text, strlen(text), CURL_BLOB_COPY};
    return pn_curl.setopt(handle, CURLOPT_CAINFO_BLOB, &blob) ||
           pn_curl.setopt(handle, CURLOPT_PROXY_CAINFO_BLOB, &blob);
#else
    (void)handle, (void)text;
    return 1;
#endif
}

/* Without the empty password, an encrypted key would prompt on the terminal. */
static int set_trust(CURL *handle, const pn_http_policy *policy) {
    long verifies = !policy->allow_invalid_certificates;
    /* A libcurl that refuses a folder of authorities has none to leave out. */
    if (policy->distrusts_system) pn_curl.setopt(handle, CURLOPT_CAPATH, NULL);
    return pn_curl.setopt(handle, CURLOPT_SSL_VERIFYPEER, verifies) ||
           pn_curl.setopt(handle, CURLOPT_SSL_VERIFYHOST,
                          policy->allow_other_host_names ? 0 : 2 * verifies) ||
           ((policy->ca_file || policy->distrusts_system) &&
            pn_curl.setopt(handle, CURLOPT_CAINFO, policy->ca_file)) ||
           (policy->ca_text && set_authorities_text(handle, policy->ca_text)) ||
           (policy->certificate_file &&
            (pn_curl.setopt(handle, CURLOPT_SSLCERT, policy->certificate_file) ||
             pn_curl.setopt(handle, CURLOPT_SSLKEY, policy->key_file) ||
             pn_curl.setopt(handle, CURLOPT_KEYPASSWD, "")));
}

static int set_policy(CURL *handle, const pn_http_policy *policy) {
    const char *agent = policy->user_agent ? policy->user_agent : "pennon/" PENNON_VERSION;
    return pn_curl.setopt(handle, CURLOPT_NOSIGNAL, 1L) ||
           pn_curl.setopt(handle, CURLOPT_PATH_AS_IS, 1L) ||
           pn_curl.setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L) ||
           pn_curl.setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) ||
           pn_curl.setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
           pn_curl.setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER) ||
           pn_curl.setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)policy->connect_timeout_ms) ||
           pn_curl.setopt(handle, CURLOPT_TIMEOUT_MS, (long)policy->attempt_timeout_ms) ||
           pn_curl.setopt(handle, CURLOPT_USERAGENT, agent) || set_trust(handle, policy) ||
           (policy->proxy_url && pn_curl.setopt(handle, CURLOPT_PROXY, policy->proxy_url)) ||
           (policy->proxy_excludes &&
            pn_curl.setopt(handle, CURLOPT_NOPROXY, policy->proxy_excludes));
}

static int set_body(CURL *handle, transfer *t) {
#if CURL_AT_LEAST_VERSION(7, 62, 0)
    pn_curl.setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)SEND_BUFFER);
#endif
    return pn_curl.setopt(handle, CURLOPT_UPLOAD, 1L) ||
           pn_curl.setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)t->request->body.size) ||
           pn_curl.setopt(handle, CURLOPT_READFUNCTION, on_send) ||
           pn_curl.setopt(handle, CURLOPT_READDATA, t) ||
           pn_curl.setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind) ||
           pn_curl.setopt(handle, CURLOPT_SEEKDATA, t);
}

static int set_request(CURL *handle, transfer *t, const struct curl_slist *lines) {
    const char *method = t->request->method;
    bool has_body = method && (strcmp(method, "PUT") == 0 || strcmp(method, "POST") == 0);
    return (has_body && set_body(handle, t)) ||
           pn_curl.setopt(handle, CURLOPT_CUSTOMREQUEST, method) ||
           pn_curl.setopt(handle, CURLOPT_URL, t->request->url) ||
           pn_curl.setopt(handle, CURLOPT_HTTPHEADER, lines) ||
           pn_curl.setopt(handle, CURLOPT_HEADERFUNCTION, on_header) ||
           pn_curl.setopt(handle, CURLOPT_HEADERDATA, t) ||
           pn_curl.setopt(handle, CURLOPT_WRITEFUNCTION, on_body) ||
           pn_curl.setopt(handle, CURLOPT_WRITEDATA, t) ||
           pn_curl.setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress) ||
           pn_curl.setopt(handle, CURLOPT_XFERINFODATA, t) ||
           pn_curl.setopt(handle, CURLOPT_NOPROGRESS, 0L);
}

/* libcurl's detailed messages can quote a URL, so only its fixed ones are used. */
static pennon_status explain(transfer *t, CURLcode code) {
    switch (code) {
    case CURLE_OUT_OF_MEMORY: return pn_out_of_memory(t->error);
    case CURLE_URL_MALFORMAT: return pn_invalid(t->error, "the URL is malformed");
    case CURLE_UNSUPPORTED_PROTOCOL:
        return pn_fail(t->error, PENNON_STORAGE, "the reply is not HTTP");
    case CURLE_SSL_CACERT_BADFILE:
        return pn_fail(t->error, PENNON_STORAGE, "the file of trusted certificates is unreadable");
    case CURLE_SSL_CERTPROBLEM:
        return pn_fail(t->error, PENNON_STORAGE,
                       "the client's certificate or its key cannot be used; both must be in PEM, "
                       "without a password");
    case CURLE_PEER_FAILED_VERIFICATION:
        return pn_fail(t->error, PENNON_STORAGE,
                       "the server's certificate is not trusted, or is for another name; ca_file "
                       "names a private authority");
    default:
        t->advice->is_unknown_host = code == CURLE_COULDNT_RESOLVE_HOST;
        return passing_fault(t, pn_curl.strerror(code));
    }
}

static pennon_status finish(transfer *t) {
    pn_http_reply *reply = t->reply;
    const pn_http_range *range = &t->request->range;
    PN_TRY(pn_buffer_reserve(&reply->body, 1, t->error));
    *pn_buffer_end(&reply->body) = '\0';
    if (!pn_http_succeeded(reply)) return PENNON_OK;
    PN_TRY(check_success(t));
    if (reply->status != 206) reply->total_size = t->length;
    bool ends_here = reply->total_size <= range->offset + reply->range_filled;
    if (reply->range_filled < range->size && !ends_here)
        return passing_fault(t, "the reply is shorter than the range that was asked for");
    return PENNON_OK;
}

static pennon_status perform(CURL *handle, transfer *t, pn_arena *arena) {
    struct curl_slist *lines = NULL;
    PN_TRY(header_lines(t->request, arena, &lines, t->error));
    if (set_policy(handle, t->request->policy) || set_request(handle, t, lines))
        return pn_fail(t->error, PENNON_STORAGE, "libcurl refused an option; it may be too old");
    t->reply->attempts++;
    t->started_ns = t->progress_ns = pn_clock_ns();
    CURLcode code = pn_curl.perform(handle);
    long request_size = 0;
    pn_curl.getinfo(handle, CURLINFO_REQUEST_SIZE, &request_size);
    t->advice->was_sent |= request_size > 0;
    PN_TRY(t->status);
    if (code != CURLE_OK && !t->has_enough) return explain(t, code);

    const char *redirect = NULL;
    if (pn_curl.getinfo(handle, CURLINFO_REDIRECT_URL, &redirect) == CURLE_OK && redirect) {
        t->advice->redirect = pn_arena_strdup(arena, redirect);
        if (!t->advice->redirect) return pn_out_of_memory(t->error);
    }
    return finish(t);
}

pennon_status pn_transfer(const pn_http_request *request, pn_arena *arena, pn_http_reply *reply,
                          pn_transfer_advice *advice, pennon_error *error) {
    transfer t = {.request = request, .reply = reply, .advice = advice, .error = error};
    *advice = (pn_transfer_advice){0};
    reply->body.size = reply->range_filled = 0;
    start_reply(&t, 0);
    CURL *handle = NULL;
    PN_TRY(pn_curl_take(&handle, error));
    pennon_status status = perform(handle, &t, arena);
    pn_curl_give_back(handle);
    return status;
}
