#include "exec/scan/batch_reader.h"

#include "storage/range_cache.h"

pennon_status pn_batch_source_scanner(const pn_batch_source *source, void *worker, pn_scanner **out,
                                      pennon_error *error) {
    pn_scanner **scanner = worker;
    if (!*scanner)
        PN_TRY(pn_scanner_create(source->run, source->snapshot, source->filter, scanner, error));
    pn_scanner_keep_codes(*scanner, source->layouts);
    *out = *scanner;
    return PENNON_OK;
}

pennon_status pn_batch_read(pn_batch_reader *reader, pn_fill_fn fill, size_t quota, size_t *rows,
                            pn_array *batch, pennon_error *error) {
    pennon_error unwanted;
    if (!error) error = &unwanted;
    const pn_run *run = reader->source->run;
    const pn_batch_recipe recipe = {reader->source->columns, run->context->memory, quota, fill,
                                    reader};
    PN_TRY(pn_batch_source_scanner(reader->source, reader->worker, &reader->scanner, error));
    for (;;) {
        reader->expects_hits = pn_range_cache_is_warm(run->range_cache);
        pn_scanner_expect_hits(reader->scanner, reader->expects_hits);
        pennon_status status = pn_batch_build(&recipe, rows, batch, error);
        if (!pn_is_miss(status, error)) return status;
        pn_range_cache_end_hope(run->range_cache);
    }
}

typedef struct column_groups {
    const pn_batch_reader *reader;
    const pn_fragment *fragment;
    pn_rows rows;
    pn_array *arrays;
    size_t size; /* of each but the last */
} column_groups;

static pennon_status read_group(void *user, void *worker, size_t group, pennon_error *error) {
    const column_groups *groups = user;
    const pn_type *columns = groups->reader->source->columns;
    const size_t first = group * groups->size;
    pn_scanner *scanner;
    PN_TRY(pn_batch_source_scanner(groups->reader->source, worker, &scanner, error));
    pn_scanner_expect_hits(scanner, groups->reader->expects_hits);
    return pn_scanner_read_columns(scanner, groups->fragment, columns->children + first,
                                   pn_min(groups->size, columns->child_count - first), groups->rows,
                                   groups->arrays + first, error);
}

/* A group should take several times as long as waking a thread does. */
static size_t group_size(const pn_batch_source *source, pn_rows rows) {
    enum { GROUP_NS = 200 * 1000, COLUMN_NS = 1000, PICK_NS = 1000, GROUPS_PER_THREAD = 8 };
    const size_t count = source->columns->child_count, threads = source->run->threads;
    if (count < PN_MANY_COLUMNS || threads == 1) return count;
    const uint64_t column_ns =
        COLUMN_NS + pn_min(rows.count * PICK_NS, pn_rows_end(rows) - pn_rows_at(rows, 0));
    return pn_max(pn_div_up(GROUP_NS, column_ns), pn_div_up(count, threads * GROUPS_PER_THREAD));
}

pennon_status pn_batch_reader_append(const pn_batch_reader *reader, const pn_fragment *fragment,
                                     pn_rows rows, pn_array *batch, pennon_error *error) {
    const pn_batch_source *source = reader->source;
    const size_t count = source->columns->child_count;
    PN_TRY(pn_array_grow(batch, rows.count, error));
    if (rows.count == 0 || count == 0) return PENNON_OK;
    column_groups groups = {reader, fragment, rows, batch->children, group_size(source, rows)};
    if (groups.size >= count) return read_group(&groups, reader->worker, 0, error);
    return pn_pipeline_share(source->pipeline, reader->worker, pn_div_up(count, groups.size),
                             read_group, &groups, error);
}
