#include "write/index/progress.h"

#include "base/cpu.h"

static void poll_if_due(void *user) {
    pn_index_progress *self = user;
    if (!self->poll || !self->stage || pn_clock_ns() < self->due_ns) return;
    const pennon_index_progress report = {sizeof report, self->index, self->stage,
                                          pn_min(self->done, self->total), self->total};
    if (self->poll(self->user, &report)) self->cancelled = true;
    self->due_ns = pn_clock_ns() + PN_POLL_NS;
}

void pn_index_progress_begin(pn_index_progress *progress, pennon_index_poll_fn poll, void *user) {
    *progress = (pn_index_progress){
        .poll = poll, .user = user, .scope = {&progress->cancelled, poll_if_due, progress}};
    progress->former = pn_cancel_scope_swap(&progress->scope);
}

pennon_status pn_index_progress_end(pn_index_progress *progress, pennon_status status,
                                    pennon_error *error) {
    pn_cancel_scope_swap(progress->former);
    if (status != PENNON_CANCELLED) return status;
    return pn_fail(error, status, "the indexing was cancelled, and nothing was committed");
}

void pn_index_progress_stage(pn_index_progress *progress, const char *stage, uint64_t total) {
    progress->stage = stage;
    progress->total = total;
    progress->done = 0;
    progress->due_ns = 0;
}

pennon_status pn_index_progress_advance(pn_index_progress *progress, uint64_t steps,
                                        pennon_error *error) {
    progress->done += steps;
    return pn_cancel_scope_check(error);
}
