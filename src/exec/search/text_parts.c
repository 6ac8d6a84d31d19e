/* The statistics are Lance's: all documents of the index, even those whose rows are gone, and of
 * the other rows the live ones that have a token. */
#include "exec/search/text_parts.h"

#include "base/utf8.h"
#include "exec/search/text_doubts.h"
#include "index/text/prefetch.h"
#include "text/bm25.h"

/* Opening */

static bool serves_any(const pn_text_segment *source, const pn_range *ranges, size_t count) {
    for (size_t i = 0; pn_text_segment_is_read(source->segment) && i < count; i++) {
        if (pn_segment_covers(source->segment, source->snapshot, ranges[i].fragment)) return true;
    }
    return false;
}

/* Its writer found no token at all. An older release may have dropped words that are kept now. */
static bool is_blank(const pn_text_outline *outline) {
    return outline->partition_count == 0 && !outline->is_ours &&
           !pn_analyzer_lacks_stop_words(&outline->settings);
}

/* A segment that repeats rows, or lacks a word of the query, is left closed, so its rows are
 * scanned. */
static pennon_status open_segment(pn_text_parts *self, const pn_text_column *column,
                                  const pn_text_segment *source, pn_segment_reader *out,
                                  pennon_error *error) {
    PN_TRY(pn_segment_reader_open(source, &self->work, out, error));
    bool is_unfit = out->contents->repeats_rows || is_blank(source->outline);
    if (!is_unfit) PN_TRY(pn_text_lacks_words(self->run, column, out, &is_unfit, error));
    if (is_unfit) pn_segment_reader_close(out);
    return PENNON_OK;
}

typedef struct wanted_rows {
    const pn_text_column *column;
    const pn_range *ranges;
    size_t range_count;
} wanted_rows;

static pennon_status fetch_segment(const void *user, size_t item, pn_workspace *work,
                                   pennon_error *error) {
    const wanted_rows *rows = user;
    const pn_text_segment *source = &rows->column->sources[item].segment;
    if (!serves_any(source, rows->ranges, rows->range_count)) return PENNON_OK;
    pn_segment_reader reader;
    const pennon_status status = pn_segment_reader_open(source, work, &reader, error);
    pn_segment_reader_close(&reader);
    return pn_error_add_context(error, status, "the index '%s'", rows->column->index->name);
}

static pennon_status open_column(pn_text_parts *self, const pn_text_column *column,
                                 const pn_range *ranges, size_t range_count, pn_column_parts *out,
                                 pennon_error *error) {
    const pn_snapshot *snapshot = self->search->snapshot;
    out->segments = PN_NEW(&self->arena, pn_segment_reader, column->source_count);
    pn_range *rest = PN_NEW(&self->arena, pn_range, range_count);
    if (!out->segments || !rest) return pn_out_of_memory(error);
    pn_copy(rest, ranges, range_count * sizeof *rest);
    if (column->source_count > 1)
        PN_TRY(pn_text_prefetch(snapshot, column->index->segments, &self->work,
                                column->source_count, fetch_segment,
                                &(wanted_rows){column, ranges, range_count}, error));
    for (size_t i = 0; i < column->source_count; i++) {
        const pn_text_segment *source = &column->sources[i].segment;
        if (!serves_any(source, rest, range_count)) continue;
        const pennon_status status = open_segment(self, column, source, &out->segments[i], error);
        PN_TRY(pn_error_add_context(error, status, "the index '%s'", column->index->name));
        if (!out->segments[i].contents) continue;
        size_t kept = 0;
        for (size_t r = 0; r < range_count; r++) {
            if (!pn_segment_covers(source->segment, snapshot, rest[r].fragment))
                rest[kept++] = rest[r];
        }
        range_count = kept;
    }
    if (range_count && pn_analyzer_lacks_stop_words(&column->analyzers[column->scan_analyzer]))
        return pn_unsupported(
            error, PENNON_REASON_ENCODING,
            "the index '%s' does not answer for all rows, and to analyze the others Pennon lacks "
            "Lance's stop words of %s; update the index with Lance, or build it again with Pennon",
            column->index->name, column->analyzers[column->scan_analyzer].language);
    return pn_text_scan(self->run, snapshot, column, rest, range_count, &out->scanned, error);
}

/* Counting */

typedef struct counter {
    pn_arena *arena;
    pn_column_statistics *out;
    pn_partition_reader *partition;
    pn_arena scratch;
    pn_vocabulary seen; /* in this partition: two of the query's tokens may match the same */
} counter;

static pennon_status add_holders(counter *self, pn_bytes token, uint64_t holders,
                                 pennon_error *error) {
    if (!holders || !pn_is_utf8(token) || (token.size && memchr(token.data, 0, token.size)))
        return PENNON_OK; /* a plan could not hold it */
    pn_text_term *term = pn_vocabulary_add(&self->out->vocabulary, self->arena, token);
    if (!term) return pn_out_of_memory(error);
    term->documents += holders;
    return PENNON_OK;
}

static pennon_status count_token(void *user, pn_bytes token, uint64_t number, pennon_error *error) {
    counter *self = user;
    pn_text_term *seen = pn_vocabulary_add(&self->seen, &self->scratch, token);
    if (!seen) return pn_out_of_memory(error);
    if (seen->documents++) return PENNON_OK;
    uint32_t holders;
    PN_TRY(pn_partition_count_holders(self->partition, number, &holders, error));
    return add_holders(self, token, holders, error);
}

static pennon_status count_segment(counter *self, const pn_text_column *column,
                                   const pn_segment_reader *segment, pennon_error *error) {
    const pn_vocabulary *exact = &column->exact;
    const pn_fuzzy *fuzzy = (const pn_fuzzy *)column->fuzzy.data;
    self->out->documents += segment->contents->documents;
    self->out->tokens += segment->contents->tokens;
    for (size_t p = 0; p < segment->count; p++) {
        self->partition = &segment->partitions[p];
        self->seen.count = 0;
        for (size_t i = 0; i < exact->count + column->fuzzy.size / sizeof *fuzzy; i++) {
            const pn_fuzzy wanted = i < exact->count ? (pn_fuzzy){.token = exact->terms[i].token}
                                                     : fuzzy[i - exact->count];
            pennon_status status =
                pn_partition_match_tokens(self->partition, &wanted, count_token, self, error);
            PN_TRY(pn_error_add_context(error, status, "the index '%s'", column->index->name));
        }
        pn_partition_pause(self->partition);
    }
    return PENNON_OK;
}

static pennon_status count_column(counter *self, const pn_text_column *column,
                                  const pn_column_parts *parts, pennon_error *error) {
    const pn_scanned_text *scanned = &parts->scanned;
    *self->out =
        (pn_column_statistics){column->name, scanned->documents, .tokens = scanned->tokens};
    for (size_t i = 0; i < scanned->vocabulary.count; i++) {
        const pn_text_term *term = &scanned->vocabulary.terms[i];
        PN_TRY(add_holders(self, term->token, term->documents, error));
    }
    for (size_t i = 0; i < column->source_count; i++) {
        if (parts->segments[i].contents)
            PN_TRY(count_segment(self, column, &parts->segments[i], error));
    }
    return PENNON_OK;
}

static pennon_status count_statistics(pn_text_parts *self, pennon_error *error) {
    pn_text_search *search = self->search;
    pn_counted_statistics *counted = pn_calloc(1, sizeof *counted), *none = NULL;
    if (!counted) return pn_out_of_memory(error);
    pn_column_statistics *all = PN_NEW(&counted->arena, pn_column_statistics, search->column_count);
    counted->statistics = (pn_text_statistics){search->column_count, all};
    pennon_status status = all ? PENNON_OK : pn_out_of_memory(error);
    for (size_t i = 0; status == PENNON_OK && i < search->column_count; i++) {
        counter in = {&counted->arena, .out = &all[i]};
        status = count_column(&in, &search->columns[i], &self->columns[i], error);
        pn_arena_release(&in.scratch);
    }
    if (status != PENNON_OK || !atomic_compare_exchange_strong(&search->counted, &none, counted)) {
        pn_arena_release(&counted->arena);
        pn_free(counted);
    }
    return status;
}

static const pn_text_statistics *known_statistics(const pn_text_search *search) {
    const pn_counted_statistics *counted = search->counted;
    return counted ? &counted->statistics : search->given;
}

pennon_status pn_text_parts_open(pn_run *run, pn_text_search *search, const pn_range *ranges,
                                 size_t range_count, pn_text_parts *out, pennon_error *error) {
    const pn_snapshot *snapshot = search->snapshot;
    *out = (pn_text_parts){.run = run, .search = search};
    pn_run_workspace(run, &out->work);
    out->columns = PN_NEW(&out->arena, pn_column_parts, search->column_count);
    if (!out->columns) return pn_out_of_memory(error);
    const bool counts = !known_statistics(search);
    if (counts) {
        pn_range *all = PN_NEW(&out->arena, pn_range, snapshot->fragment_count);
        if (!all) return pn_out_of_memory(error);
        ranges = all;
        range_count = 0;
        for (size_t i = 0; i < snapshot->fragment_count; i++) {
            const pn_fragment *fragment = &snapshot->fragments[i];
            if (fragment->rows) all[range_count++] = (pn_range){fragment, 0, fragment->rows};
        }
    }
    for (size_t i = 0; i < search->column_count; i++)
        PN_TRY(open_column(out, &search->columns[i], ranges, range_count, &out->columns[i], error));
    if (counts) PN_TRY(count_statistics(out, error));
    out->statistics = known_statistics(search);
    for (size_t i = 0; i < search->column_count; i++) {
        const pn_column_statistics *all = &out->statistics->columns[i];
        PN_TRY(pn_scanned_text_weigh(&out->columns[i].scanned,
                                     pn_bm25_average_length(all->documents, all->tokens), error));
    }
    return PENNON_OK;
}

void pn_text_parts_release(pn_text_parts *parts) {
    for (size_t c = 0; parts->columns && c < parts->search->column_count; c++) {
        pn_column_parts *column = &parts->columns[c];
        for (size_t i = 0; column->segments && i < parts->search->columns[c].source_count; i++)
            pn_segment_reader_close(&column->segments[i]);
        pn_scanned_text_release(&column->scanned);
    }
    pn_run_collect(parts->run, &parts->work);
    pn_workspace_release(&parts->work);
    pn_arena_release(&parts->arena);
}

pennon_status pn_text_search_statistics(pn_text_search *search, const pn_text_statistics **out,
                                        pennon_error *error) {
    *out = known_statistics(search);
    if (*out) return PENNON_OK;
    pennon_error failure;
    pn_run run;
    pn_run_init(&run, search->snapshot->context, &(pennon_execute_options){0});
    pennon_status status = pn_run_begin(&run, search->snapshot, &failure);
    if (status == PENNON_OK) {
        pn_text_parts parts;
        status = pn_text_parts_open(&run, search, NULL, 0, &parts, &failure);
        pn_text_parts_release(&parts);
    }
    pn_run_end(&run);
    *out = known_statistics(search);
    if (status != PENNON_OK) pn_error_set(error, status, failure.reason, "%s", failure.message);
    return status;
}
