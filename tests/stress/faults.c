/* stress_faults allocations|reads REQUEST [N]
 *
 * Answers the request (request.h) with its Nth allocation or read failing, for every N: first that
 * call alone, then every call from it on. Each attempt must give the right answer or an error that
 * names the cause, and leave no block and no file behind. After a passing fault, the same handles
 * must give the right answer. With N, only that fault is tried.
 *
 * The request may set `threads`. With `tolerant`, it reports failed reads among its rows. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "injection.h"
#include "request.h"

typedef struct trial {
    const json_t *request;
    fault_kind kind;
    answer expected;
    uint64_t spared;
    bool lasts;
    uint64_t errors, complaints;
} trial;

typedef struct handles {
    pennon_context *context;
    pennon_dataset *dataset;
} handles;

/* Opens what is not open yet. No buffer is kept for reuse, so each one is an allocation; but a read
 * on several threads needs a budget to work ahead in. */
static pennon_status attempt(const json_t *request, handles *held, answer *out,
                             pennon_error *error) {
    uint64_t threads = pn_max(number_of(request, "threads"), 1);
    pennon_context_options options = {
        .struct_size = sizeof options, .threads = threads, .memory_bytes = threads == 1};
    if (!held->context) PN_TRY(pennon_context_create(&options, &held->context, error));
    if (!held->dataset) PN_TRY(request_open(request, held->context, &held->dataset, error));
    return request_answer(request, held->context, held->dataset, out, error);
}

static void let_go(handles *held) {
    pennon_dataset_close(held->dataset);
    pennon_context_close(held->context);
}

static void complain(trial *self, const char *what, const char *detail) {
    fprintf(stderr, "fault %" PRIu64 "%s: %s%s\n", self->spared, self->lasts ? " and on" : "", what,
            detail);
    self->complaints++;
}

static bool names_cause(const trial *self, pennon_status status, const pennon_error *error) {
    if (error->status != status) return false;
    if (self->kind == READ_FAULT)
        return status == PENNON_STORAGE && strstr(error->message, "Input/output error");
    return status == PENNON_OUT_OF_MEMORY && strstr(error->message, "memory");
}

/* Tells whether the fault was reached. */
static bool try_fault(trial *self) {
    holdings before = injection_holdings();
    handles held = {0};
    answer got;
    pennon_error error = {0};
    injection_arm(self->kind, self->spared, self->lasts);
    pennon_status status = attempt(self->request, &held, &got, &error);
    bool was_reached = injection_disarm();

    bool may_differ = self->kind == READ_FAULT && number_of(self->request, "tolerant");
    self->errors += status != PENNON_OK;
    if (status != PENNON_OK && !names_cause(self, status, &error))
        complain(self, "another error: ", error.message);
    if (status == PENNON_OK && !may_differ && !answers_equal(got, self->expected))
        complain(self, "another answer", "");
    if (!self->lasts) {
        if (attempt(self->request, &held, &got, &error) != PENNON_OK) {
            complain(self, "an error afterwards: ", error.message);
        } else if (!answers_equal(got, self->expected)) {
            complain(self, "another answer afterwards", "");
        }
    }
    let_go(&held);
    holdings after = injection_holdings();
    if (after.blocks != before.blocks) complain(self, "memory leaks", "");
    if (after.files != before.files) complain(self, "a file stays open", "");
    return was_reached;
}

/* The default context, which catalogs and final steps use, is to keep nothing between attempts. */
static answer answer_without_faults(const json_t *request) {
    pennon_context_options bare = {
        .struct_size = sizeof bare, .threads = 1, .memory_bytes = 1, .cache_bytes = 1};
    handles held = {0};
    answer expected;
    pennon_error error;
    if (pennon_configure(&bare, &error) != PENNON_OK ||
        attempt(request, &held, &expected, &error) != PENNON_OK)
        give_up("%s", error.message);
    let_go(&held);
    return expected;
}

int main(int argc, char **argv) {
    injection_start();
    json_t *request = argc > 2 ? json_loads(argv[2], 0, NULL) : NULL;
    if (!request) give_up("usage: stress_faults allocations|reads REQUEST [N]");
    trial self = {.request = request,
                  .kind = strcmp(argv[1], "reads") == 0 ? READ_FAULT : ALLOCATION_FAULT,
                  .expected = answer_without_faults(request)};
    for (int lasts = 0; lasts < 2; lasts++) {
        self.lasts = lasts;
        self.spared = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
        while (try_fault(&self) && argc == 3) self.spared++;
    }
    printf("{\"rows\": %" PRIu64 ", \"faults\": %" PRIu64 ", \"errors\": %" PRIu64 "}\n",
           self.expected.rows, self.spared, self.errors);
    json_decref(request);
    return self.complaints != 0;
}
