#include "write/maintenance/compaction_rows.h"

#include "arrow/select.h"
#include "format/message.h"
#include "format/sequence.h"
#include "table/deletions.h"
#include "table/lineage.h"
#include "table/row_ids.h"
#include "write/table_scan.h"

enum { LINEAGE_BLOCK = 1 << 20 };

/* The batch's last column has the addresses, by which its blobs are found. */
static pennon_status write_piece(pn_fragment_writer *writer, const pn_array *batch,
                                 pennon_error *error) {
    pn_array piece = *batch;
    const pn_array *addresses = &piece.children[--piece.child_count];
    const pn_row_origin origin = {writer->target->base, (const uint64_t *)addresses->values.data};
    return pn_fragment_writer_append(writer, &piece, &origin, error);
}

static pennon_status write_batch(void *user, pn_array *batch, pennon_error *error) {
    pn_fragment_writer *writer = user;
    for (size_t done = 0, count; done < batch->length; done += count) {
        count = pn_min(batch->length - done, writer->spec->most_rows - writer->rows);
        if (count == batch->length) return write_piece(writer, batch, error);
        pn_array part;
        pennon_status status =
            pn_array_init_like(&part, batch, writer->target->branch.context->memory, error);
        if (status == PENNON_OK)
            status = pn_array_append(&part, batch, pn_rows_range(done, count), error);
        if (status == PENNON_OK) status = write_piece(writer, &part, error);
        pn_array_release(&part);
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status write_group(pn_fragment_writer *writer, pn_table_request request,
                                 pn_rewrite_group *group, pennon_error *error) {
    request.ranges = PN_NEW(&writer->out->arena, pn_range, group->old_count);
    if (!request.ranges) return pn_out_of_memory(error);
    uint64_t expected = writer->counters->rows;
    for (const pn_fragment *old = group->old; old < group->old + group->old_count; old++) {
        if (pn_fragment_live_rows(old))
            request.ranges[request.range_count++] = (pn_range){old, 0, old->rows};
        expected += pn_fragment_live_rows(old);
    }
    group->first_new = pn_fragments_count(writer->out);
    if (request.range_count == 0) return PENNON_OK;
    pn_table_scan scan = {0};
    pennon_status status = pn_table_scan_start(&scan, &request, error);
    if (status == PENNON_OK) status = pn_table_scan_drain(&scan, write_batch, writer, error);
    pn_table_scan_release(&scan);
    PN_TRY(status);
    PN_TRY(pn_fragment_writer_cut(writer, error));
    group->new_count = pn_fragments_count(writer->out) - group->first_new;
    if (writer->counters->rows == expected) return PENNON_OK;
    return pn_corrupt(error, "the fragments do not have as many rows as the manifest says");
}

static pennon_status write_groups(pn_fragment_writer *writer, pn_rewrite_group *groups,
                                  size_t count, pennon_error *error) {
    const pn_type *stored = &writer->spec->stored.type;
    pn_field *columns = PN_NEW(&writer->out->arena, pn_field, stored->child_count + 1);
    if (!columns) return pn_out_of_memory(error);
    memcpy(columns, stored->children, stored->child_count * sizeof *columns);
    columns[stored->child_count] = *pn_meta_column("_rowaddr");
    const pn_table_request request = {writer->target->base, stored->child_count + 1,
                                      .columns = columns};
    for (size_t i = 0; i < count; i++) PN_TRY(write_group(writer, request, &groups[i], error));
    return PENNON_OK;
}

/* Goes through the live rows of neighbouring fragments. */
typedef struct live_rows {
    const pn_snapshot *table;
    const pn_fragment *fragment;
    uint64_t passed; /* of its live rows */
} live_rows;

/* Appends the numbers of the next `count` live rows, which are in one fragment. */
static pennon_status gather(const live_rows *at, pn_lineage_kind kind, size_t count,
                            pn_buffer *numbers, pennon_error *error) {
    pn_traffic traffic = {0};
    pn_deletions *deletions = NULL;
    pn_lineage *lineage = NULL;
    pennon_status status = pn_buffer_reserve(numbers, count * sizeof(uint64_t), error);
    if (status == PENNON_OK)
        status = pn_deletions_load(at->table, at->fragment, &traffic, &deletions, error);
    if (status == PENNON_OK)
        status = pn_lineage_load(at->table, at->fragment, kind, &traffic, &lineage, error);
    const size_t rows = at->fragment->rows;
    size_t row = status == PENNON_OK ? pn_deletions_select(deletions, at->passed) : 0;
    while (status == PENNON_OK && count) {
        const size_t end = deletions ? pn_bitmap_find(deletions->live, row, rows, false) : rows;
        const size_t run = pn_min(end - row, count);
        pn_lineage_gather(lineage, pn_rows_range(row, run), (uint64_t *)pn_buffer_end(numbers));
        numbers->size += run * sizeof(uint64_t);
        count -= run;
        if (count && deletions) row = pn_bitmap_find(deletions->live, end, rows, true);
    }
    pn_cached_release((pn_cached *)lineage);
    pn_deletions_release(deletions);
    return status;
}

static pennon_status gather_block(live_rows *at, pn_lineage_kind kind, size_t count,
                                  pn_buffer *numbers, pennon_error *error) {
    numbers->size = 0;
    while (count) {
        while (at->passed == pn_fragment_live_rows(at->fragment)) {
            at->fragment++;
            at->passed = 0;
        }
        const size_t some = pn_min(count, pn_fragment_live_rows(at->fragment) - at->passed);
        PN_TRY(gather(at, kind, some, numbers, error));
        at->passed += some;
        count -= some;
    }
    return PENNON_OK;
}

/* Puts the three sequences of the next `rows` live rows. */
static pennon_status put_lineage(pn_proto_writer *out, live_rows *next, uint64_t rows,
                                 pn_buffer *numbers, pennon_error *error) {
    static const uint32_t FIELDS[] = {[PN_LINEAGE_ID] = PN_FRAGMENT_ROW_IDS,
                                      [PN_LINEAGE_CREATED_AT] = PN_FRAGMENT_CREATED_AT,
                                      [PN_LINEAGE_UPDATED_AT] = PN_FRAGMENT_UPDATED_AT};
    const live_rows start = *next;
    for (pn_lineage_kind kind = 0; kind < PN_LINEAGE_KINDS; kind++) {
        *next = start;
        const size_t begun = pn_proto_begin(out, FIELDS[kind]);
        for (uint64_t done = 0; done < rows; done += LINEAGE_BLOCK) {
            const size_t count = pn_min(rows - done, LINEAGE_BLOCK);
            PN_TRY(gather_block(next, kind, count, numbers, error));
            (kind == PN_LINEAGE_ID ? pn_put_row_ids : pn_put_row_versions)(
                out, (const uint64_t *)numbers->data, count);
        }
        pn_proto_end(out, begun);
    }
    return PENNON_OK;
}

static pennon_status describe_fragment(pn_copied_rows *copied, size_t number, uint32_t minor,
                                       live_rows *next, pennon_error *error) {
    const pn_new_fragment *fragment = &pn_fragments_items(&copied->files)[number];
    pn_proto_writer out = {0};
    pn_buffer numbers = {.memory = next->table->context->memory};
    pn_put_data_file(&out, fragment->files, minor);
    pn_proto_put_uint(&out, PN_FRAGMENT_PHYSICAL_ROWS, fragment->rows);
    pennon_status status = next->table->has_stable_row_ids
                               ? put_lineage(&out, next, fragment->rows, &numbers, error)
                               : PENNON_OK;
    if (status == PENNON_OK)
        status = pn_message_keep(&out, &copied->files.arena, &copied->messages[number], error);
    pn_buffer_release(&numbers);
    pn_buffer_release(&out.bytes);
    return status;
}

static pennon_status describe_groups(const pn_snapshot *table, const pn_rewrite_group *groups,
                                     size_t count, uint32_t minor, pn_copied_rows *copied,
                                     pennon_error *error) {
    copied->messages = PN_NEW(&copied->files.arena, pn_bytes, pn_fragments_count(&copied->files));
    if (!copied->messages) return pn_out_of_memory(error);
    for (const pn_rewrite_group *group = groups; group < groups + count; group++) {
        live_rows next = {table, group->old, 0};
        for (size_t i = 0; i < group->new_count; i++)
            PN_TRY(describe_fragment(copied, group->first_new + i, minor, &next, error));
    }
    return PENNON_OK;
}

pennon_status pn_compaction_copy_rows(const pn_target *target, const pn_write_spec *spec,
                                      uint32_t minor, pn_rewrite_group *groups, size_t group_count,
                                      pennon_write_counters *counters, pn_copied_rows *out,
                                      pennon_error *error) {
    pn_fragment_writer writer = {
        .target = target, .spec = spec, .counters = counters, .out = &out->files};
    pennon_status status = write_groups(&writer, groups, group_count, error);
    if (status == PENNON_OK)
        status = describe_groups(target->base, groups, group_count, minor, out, error);
    return pn_fragment_writer_end(&writer, status, error);
}
