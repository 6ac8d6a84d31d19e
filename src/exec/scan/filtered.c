#include "exec/scan/filtered.h"

pennon_status pn_filter_ranges(pn_scanner *scanner, bool is_remote, pn_span *rest, uint64_t most,
                               uint64_t enough, pn_filtered *out, pennon_error *error) {
    const uint64_t end = rest->rows - most;
    out->count = out->picks.size = 0;
    while (rest->rows > end && enough && out->count < (is_remote ? PN_MOST_FILTERED_RANGES : 1)) {
        pn_passed *next = &out->passed[out->count++];
        next->rest = *rest;
        next->range = pn_span_next(rest, rest->rows - end);
        PN_TRY(pn_scanner_select(scanner, next->range, &next->rows, error));
        next->rows.count = pn_min(next->rows.count, enough);
        enough -= next->rows.count;
        if (is_remote && next->rows.picks)
            PN_TRY(pn_buffer_append(&out->picks, next->rows.picks,
                                    next->rows.count * sizeof(uint32_t), error));
    }
    const uint32_t *picks = (const uint32_t *)out->picks.data;
    for (pn_passed *each = out->passed; picks && each < out->passed + out->count; each++) {
        if (!each->rows.picks) continue;
        each->rows.picks = picks;
        picks += each->rows.count;
    }
    return PENNON_OK;
}
