#include "base/parallel.h"
#include "exec/ahead.h"
#include "exec/batch.h"
#include "table/fragment.h"
#include "table/row_ids.h"

/* One part is about one request: rows no further apart than the first, spanning at most the second.
 */
enum { NEAR_BYTES = 256 << 10, PART_BYTES = 8 << 20 };

typedef struct part {
    const pn_fragment *fragment;
    const pn_field *field;
    pn_rows rows;
} part;

typedef struct rehearsal {
    pn_run *run;
    const pn_snapshot *snapshot;
    pn_buffer parts;
} rehearsal;

static pennon_status read_part(void *user, size_t item, pennon_error *error) {
    rehearsal *all = user;
    const part *mine = (const part *)all->parts.data + item;
    pn_workspace work;
    pn_fragment_reader *reader = NULL;
    pn_array values = {0};
    pn_run_workspace(all->run, &work);
    pennon_status status = pn_fragment_reader_create(all->snapshot, &work, &reader, error);
    if (status == PENNON_OK)
        status = pn_batch_init(&values, &mine->field->type, SIZE_MAX, work.memory, error);
    if (status == PENNON_OK)
        status = pn_fragment_read(reader, mine->fragment, mine->field, mine->rows, &values, error);
    pn_array_release(&values);
    pn_fragment_reader_close(reader);
    work.rows_decoded = 0;
    pn_run_collect(all->run, &work);
    pn_workspace_release(&work);
    return pn_is_batch_full(status, error) ? PENNON_OK : status;
}

static pennon_status add_parts(rehearsal *all, pn_piece piece, const pn_field *field,
                               pennon_error *error) {
    size_t row_bytes = pn_field_bytes(field, all->snapshot, piece.fragment);
    for (pn_rows rest = piece.rows; rest.count;) {
        size_t count = 1;
        while (count < rest.count &&
               pn_rows_at(rest, count) - pn_rows_at(rest, count - 1) <=
                   1 + NEAR_BYTES / row_bytes &&
               pn_rows_at(rest, count) - pn_rows_at(rest, 0) < PART_BYTES / row_bytes)
            count++;
        const part next = {piece.fragment, field, pn_rows_slice(rest, 0, count)};
        PN_TRY(pn_buffer_append(&all->parts, &next, sizeof next, error));
        rest = pn_rows_slice(rest, count, rest.count - count);
    }
    return PENNON_OK;
}

pennon_status pn_rehearse(pn_run *run, const pn_snapshot *snapshot, const pn_piece *pieces,
                          size_t piece_count, const pn_field *fields, size_t field_count,
                          pennon_error *error) {
    if (!run->stage) return PENNON_OK;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    rehearsal all = {run, snapshot, {.memory = run->context->memory}};
    pennon_status status = PENNON_OK;
    /* Fragments vary fastest, so that the first round of requests opens many files. */
    for (size_t i = 0; status == PENNON_OK && i < field_count * piece_count; i++) {
        const pn_field *field = &fields[i / piece_count];
        if (!pn_is_meta_column(field))
            status = add_parts(&all, pieces[i % piece_count], field, error);
    }
    size_t count = all.parts.size / sizeof(part);
    if (status == PENNON_OK && count > 1)
        status = pn_parallel_for(run->context->waiting_pool, count, read_part, &all, error);
    pn_buffer_release(&all.parts);
    return status;
}

size_t pn_rehearsal_bytes(const pn_snapshot *snapshot, pn_piece piece, const pn_type *columns) {
    size_t bytes = 0, stored = 0, span = pn_rows_end(piece.rows) - pn_rows_at(piece.rows, 0);
    for (size_t i = 0; i < columns->child_count; i++) {
        size_t row_bytes = pn_field_bytes(&columns->children[i], snapshot, piece.fragment);
        bytes += pn_min(pn_times(span, row_bytes),
                        pn_times(piece.rows.count, row_bytes + NEAR_BYTES / 2));
    }
    for (size_t i = 0; i < piece.fragment->file_count; i++) stored += piece.fragment->files[i].size;
    return stored ? pn_min(bytes, stored) : bytes;
}
