#include "write/progress.h"

#include "base/cpu.h"

static void poll_if_due(void *user) {
    pn_write_progress *self = user;
    if (!self->poll || pn_clock_ns() < self->due_ns) return;
    if (self->poll(self->user, &self->counters)) self->cancelled = true;
    self->due_ns = pn_clock_ns() + PN_POLL_NS;
}

void pn_write_progress_begin(pn_write_progress *progress) {
    *progress = (pn_write_progress){
        .counters.struct_size = sizeof progress->counters,
        .scope = {&progress->cancelled, poll_if_due, progress},
    };
    progress->former = pn_cancel_scope_swap(&progress->scope);
}

pennon_status pn_write_progress_report(pn_write_progress *progress, pennon_error *error) {
    progress->due_ns = 0;
    return pn_cancel_scope_check(error);
}

pennon_status pn_write_progress_end(pn_write_progress *progress, pennon_status status,
                                    pennon_error *error) {
    pn_cancel_scope_swap(progress->former);
    if (status != PENNON_CANCELLED) return status;
    return pn_fail(error, status, "the write was cancelled, and nothing was committed");
}
