/* Deleting rows by their addresses. A pass over the table's own addresses, which reads no data
 * file, proves each to be a live row's. */
#include <stdlib.h>

#include "write/change/row_editor.h"

typedef struct deletion {
    pn_change_call *call;
    uint64_t *addresses; /* ascending, and each once */
    size_t count;
    size_t found;
} deletion;

static int compare_addresses(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static size_t sort_distinct(uint64_t *addresses, size_t count) {
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || addresses[i] != addresses[kept - 1]) addresses[kept++] = addresses[i];
    }
    return kept;
}

/* The position of the first address that is not below `wanted`. */
static size_t lower_bound(const deletion *self, uint64_t wanted) {
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (self->addresses[middle] < wanted) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Addresses ascend within a fragment, so a search is needed only where they pass one of ours. */
static pennon_status count_found(void *user, pn_array *batch, pennon_error *error) {
    (void)error;
    deletion *self = user;
    const uint64_t *live = (const uint64_t *)batch->children->values.data;
    for (size_t i = 0, next = 0; i < batch->length; i++) {
        if (i == 0 || live[i] < live[i - 1] ||
            (next < self->count && self->addresses[next] < live[i]))
            next = lower_bound(self, live[i]);
        if (next == self->count || self->addresses[next] != live[i]) continue;
        self->found++;
        next++;
    }
    return PENNON_OK;
}

static pennon_status delete_checked(deletion *self, pn_row_editor *editor, pennon_error *error) {
    const pn_table_request live = {editor->table, 1, editor->identity, .filter = NULL};
    PN_TRY(pn_change_call_scan(self->call, &live, count_found, self, error));
    if (self->found != self->count)
        return pn_invalid(error, "%zu of the addresses are of no row in version %" PRIu64,
                          self->count - self->found, editor->table->version);
    self->call->counters.rows_deleted = self->count;
    return pn_row_editor_delete(editor, self->addresses, self->count, error);
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    (void)target;
    deletion *self = user;
    pn_row_editor editor;
    pennon_status status = pn_row_editor_begin(&editor, self->call, change, error);
    if (status == PENNON_OK) status = delete_checked(self, &editor, error);
    return pn_row_editor_end(&editor, status, out, error);
}

pennon_status pn_delete_addresses(pn_change_call *call, const uint64_t *addresses, size_t count,
                                  pennon_error *error) {
    deletion self = {.call = call, .addresses = pn_calloc(pn_max(count, 1), sizeof *addresses)};
    if (!self.addresses) return pn_out_of_memory(error);
    pn_copy(self.addresses, addresses, count * sizeof *addresses);
    self.count = sort_distinct(self.addresses, count);
    const pn_rerun once = {
        .change.operation = &pn_delete_operation, .runs_once = true, .run = run, .user = &self};
    const pennon_status status = pn_change_call_run(call, once, error);
    pn_free(self.addresses);
    return status;
}
