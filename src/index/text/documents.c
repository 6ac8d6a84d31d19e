#include "index/text/documents.h"

#include <stdlib.h>

size_t pn_stretch_count(const pn_snapshot *snapshot) {
    uint64_t rows = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i++) rows += snapshot->fragments[i].rows;
    return pn_div_up(rows, PN_TEXT_WINDOW);
}

/* `starts` has the physical rows before each fragment. */
static pennon_status cut_runs(const pn_documents *documents, const uint64_t *starts, pn_buffer *out,
                              pennon_error *error) {
    pn_document_run *last = NULL;
    for (uint32_t i = 0; i < documents->count; i++) {
        const uint64_t place = documents->places[i];
        if (place == PN_NO_PLACE) continue;
        const uint64_t stretch = (starts[place >> 32] + (uint32_t)place) / PN_TEXT_WINDOW;
        if (!last || last->stretch != stretch ||
            last->first / PN_TEXT_WINDOW != i / PN_TEXT_WINDOW) {
            const pn_document_run next = {stretch, .first = i};
            PN_TRY(pn_buffer_append(out, &next, sizeof next, error));
            last = (pn_document_run *)pn_buffer_end(out) - 1;
        }
        last->end = i + 1;
    }
    return PENNON_OK;
}

static int compare_runs(const void *a, const void *b) {
    const pn_document_run *left = a, *right = b;
    if (left->stretch != right->stretch) return left->stretch < right->stretch ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

pennon_status pn_documents_find_runs(pn_documents *documents, const pn_snapshot *snapshot,
                                     pn_arena *arena, pennon_error *error) {
    uint64_t *starts = pn_calloc(snapshot->fragment_count, sizeof *starts);
    if (!starts) return pn_out_of_memory(error);
    for (size_t i = 1; i < snapshot->fragment_count; i++)
        starts[i] = starts[i - 1] + snapshot->fragments[i - 1].rows;
    pn_buffer found = {0};
    pennon_status status = cut_runs(documents, starts, &found, error);
    const size_t count = found.size / sizeof(pn_document_run);
    pn_document_run *runs = PN_NEW(arena, pn_document_run, count);
    if (status == PENNON_OK && !runs) status = pn_out_of_memory(error);
    if (status == PENNON_OK) {
        pn_copy(runs, found.data, found.size);
        qsort(runs, count, sizeof *runs, compare_runs);
        documents->runs = runs;
        documents->run_count = count;
    }
    pn_buffer_release(&found);
    pn_free(starts);
    return status;
}
