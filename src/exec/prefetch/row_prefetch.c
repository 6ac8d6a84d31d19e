/* Reads scattered remote rows on many threads at once, so that the real read finds them prefetched.
 */
#include "exec/batch.h"
#include "exec/prefetch/prefetch.h"
#include "runtime/parallel.h"
#include "table/fragment.h"
#include "table/row_ids.h"

/* One part is about one request: rows no further apart than the first, spanning at most the second.
 * The first is well above the gap that a reader bridges, or the real read would ask for the bytes
 * between two parts. */
enum { NEAR_BYTES = PN_REMOTE_GAP * 5 / 4, PART_BYTES = 8 << 20 };
/* Even one row brings a chunk with it. */
enum { CHUNK_BYTES = 8 << 10, MOST_PIECES = 256 };

typedef struct part {
    const pn_fragment *fragment;
    const pn_field *field;
    pn_rows rows;
} part;

typedef struct row_prefetch {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_piece *pieces;
    const pn_field *fields;
    size_t field_count;
    uint64_t *stored; /* the bytes of each field, for each piece's fragment */
    pn_buffer parts;
} row_prefetch;

static pennon_status read_part(void *user, size_t item, pennon_error *error) {
    row_prefetch *all = user;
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

static pennon_status measure_piece(void *user, size_t item, pennon_error *error) {
    row_prefetch *all = user;
    pn_workspace work;
    pn_fragment_reader *reader = NULL;
    pn_run_workspace(all->run, &work);
    pennon_status status = pn_fragment_reader_create(all->snapshot, &work, &reader, error);
    for (size_t f = 0; status == PENNON_OK && f < all->field_count; f++)
        status = pn_fragment_measure(reader, all->pieces[item].fragment, &all->fields[f],
                                     &all->stored[item * all->field_count + f], error);
    pn_fragment_reader_close(reader);
    pn_run_collect(all->run, &work);
    pn_workspace_release(&work);
    return status;
}

/* Rows are as near as their stored bytes are, which compression can make far nearer than their
 * values would be. Adds to *bytes about what the parts will fetch. */
static pennon_status add_parts(row_prefetch *all, pn_piece piece, const pn_field *field,
                               uint64_t stored, double *bytes, pennon_error *error) {
    double row_bytes = stored ? (double)stored / (double)piece.fragment->rows
                              : (double)pn_field_bytes(field, all->snapshot, piece.fragment);
    for (pn_rows rest = piece.rows; rest.count;) {
        uint64_t first = pn_rows_at(rest, 0), last = first;
        size_t count = 1;
        for (; count < rest.count; count++) {
            uint64_t row = pn_rows_at(rest, count);
            if ((double)(row - last - 1) * row_bytes > NEAR_BYTES ||
                (double)(row - first) * row_bytes > PART_BYTES)
                break;
            last = row;
        }
        const part next = {piece.fragment, field, pn_rows_slice(rest, 0, count)};
        PN_TRY(pn_buffer_append(&all->parts, &next, sizeof next, error));
        *bytes += (double)(last - first + 1) * row_bytes + CHUNK_BYTES;
        rest = pn_rows_slice(rest, count, rest.count - count);
    }
    return PENNON_OK;
}

/* Cuts *count to the pieces that there is room for. */
static pennon_status plan_parts(row_prefetch *all, size_t *count, size_t room,
                                pennon_error *error) {
    double bytes = 0;
    for (size_t i = 0; i < *count; i++) {
        size_t before = all->parts.size;
        for (size_t f = 0; f < all->field_count; f++) {
            if (!pn_is_meta_column(&all->fields[f]))
                PN_TRY(add_parts(all, all->pieces[i], &all->fields[f],
                                 all->stored[i * all->field_count + f], &bytes, error));
        }
        if (i && bytes > (double)room) {
            all->parts.size = before;
            *count = i;
        }
    }
    return PENNON_OK;
}

pennon_status pn_prefetch_rows(pn_run *run, const pn_snapshot *snapshot, const pn_piece *pieces,
                               size_t *piece_count, const pn_field *fields, size_t field_count,
                               size_t room, pennon_error *error) {
    if (!run->range_cache) return PENNON_OK;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    *piece_count = pn_min(*piece_count, MOST_PIECES);
    row_prefetch all = {run,    snapshot,    pieces,
                        fields, field_count, .parts.memory = run->context->memory};
    all.stored = pn_calloc(*piece_count * field_count, sizeof *all.stored);
    if (!all.stored) return pn_out_of_memory(error);
    pn_pool *pool = run->context->waiting_pool;
    pennon_status status = pn_parallel_for(pool, *piece_count, measure_piece, &all, error);
    if (status == PENNON_OK) status = plan_parts(&all, piece_count, room, error);
    size_t count = all.parts.size / sizeof(part);
    if (status == PENNON_OK && count > 1)
        status = pn_parallel_for(pool, count, read_part, &all, error);
    pn_buffer_release(&all.parts);
    pn_free(all.stored);
    return status;
}
