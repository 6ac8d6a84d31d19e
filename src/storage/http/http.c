#include "storage/http/http.h"

#include <strings.h>

#include "base/cpu.h"
#include "base/hash.h"
#include "runtime/cancel_scope.h"
#include "storage/http/transfer.h"
#include "storage/http/url.h"

enum {
    FIRST_BACKOFF_MS = 50,
    LONGEST_BACKOFF_MS = 5000,
    MOST_REDIRECTS = 5,
    MOST_RETRIES_OF_UNKNOWN_HOST = 2,
};

/* Doubles each time, and is spread so that requests that failed together do not return together. */
static uint64_t backoff_ms(uint64_t retry) {
    uint64_t now = pn_clock_ns();
    uint64_t most = pn_min((uint64_t)FIRST_BACKOFF_MS << pn_min(retry, 16), LONGEST_BACKOFF_MS);
    return most / 2 + pn_hash(&now, sizeof now, 0) % (most / 2);
}

static bool status_may_pass(int status) {
    return status == 408 || status == 429 || (status / 100 == 5 && status != 501 && status != 505);
}

static bool reply_may_pass(const pn_http_request *request, const pn_http_reply *reply) {
    return status_may_pass(reply->status) || (request->may_pass && request->may_pass(reply));
}

static pennon_status check_scheme(const pn_http_request *request, pennon_error *error) {
    if (strncasecmp(request->url, "https://", 8) == 0) return PENNON_OK;
    if (strncasecmp(request->url, "http://", 7) != 0)
        return pn_invalid(error, "the address must start with https:// or http://");
    if (request->policy->allow_http) return PENNON_OK;
    return pn_invalid(error, "plain HTTP is not encrypted; use https:// or set allow_http to true");
}

static pennon_status send_with_retries(const pn_http_request *request, uint64_t started_ns,
                                       pn_arena *arena, pn_http_reply *reply,
                                       pn_transfer_advice *advice, pennon_error *error) {
    const pn_http_policy *policy = request->policy;
    PN_TRY(check_scheme(request, error));
    for (uint64_t retry = 0, pause_ms = 0;; retry++) {
        if (retry || !policy->outlasts_cancellation) PN_TRY(pn_sleep(pause_ms, error));
        pennon_status status = pn_transfer(request, arena, reply, advice, error);
        bool may_pass = status == PENNON_OK ? reply_may_pass(request, reply) : advice->may_pass;
        reply->is_in_doubt |=
            status == PENNON_OK ? may_pass && reply->status != 429 : advice->was_sent;
        if (!may_pass) return status;
        pause_ms = pn_max(backoff_ms(retry), advice->retry_after_ms);
        if (retry >= policy->max_retries ||
            (advice->is_unknown_host && retry >= MOST_RETRIES_OF_UNKNOWN_HOST) ||
            !pn_within((pn_clock_ns() - started_ns) / 1000000, pause_ms, policy->retry_timeout_ms))
            return retry ? pn_error_add_context(error, status, "tried %" PRIu64 " times", retry + 1)
                         : status;
    }
}

static pennon_status follow(pn_http_request *request, pn_arena *arena, pn_http_reply *reply,
                            pennon_error *error) {
    uint64_t started_ns = pn_clock_ns();
    for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
        pn_transfer_advice advice = {0};
        PN_TRY(send_with_retries(request, started_ns, arena, reply, &advice, error));
        if (!request->follows_redirects || !advice.redirect || reply->status / 100 != 3)
            return PENNON_OK;
        if (!pn_url_same_origin(request->url, advice.redirect)) {
            if (request->body.size) return PENNON_OK;
            request->headers.count = 0;
        }
        request->url = advice.redirect;
    }
    return pn_fail(error, PENNON_STORAGE, "there are more than %d redirects", MOST_REDIRECTS);
}

pennon_status pn_http_send(const pn_http_request *request, pn_http_reply *reply,
                           pennon_error *error) {
    if (!request->url || request->headers.failed) return pn_out_of_memory(error);
    pn_arena arena = {0};
    pn_http_request current = *request;
    pennon_error failure; /* the caller's is not written by an attempt that a retry makes good */
    pennon_status status = follow(&current, &arena, reply, &failure);
    if (status != PENNON_OK) {
        pn_bytes host = pn_url_host(current.url);
        pn_error_set(error, status, failure.reason, "%.*s: %s", (int)pn_min(host.size, 200),
                     (const char *)host.data, failure.message);
    }
    pn_arena_release(&arena);
    return status;
}

void pn_http_reply_release(pn_http_reply *reply) { pn_buffer_release(&reply->body); }
