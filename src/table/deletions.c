#include "table/deletions.h"

#include "arrow/ipc/file_read.h"
#include "base/bitmap.h"
#include "base/wire/roaring.h"
#include "runtime/parallel.h"
#include "storage/location.h"
#include "table/files.h"
#include "table/fragment_list.h"

enum { BLOCK_ROWS = 512, BLOCK_BYTES = BLOCK_ROWS / 8 };

static void destroy(pn_cached *item) { pn_free(item); }

void pn_deletions_release(pn_deletions *deletions) {
    if (deletions) pn_cached_release(&deletions->cached);
}

/* The row numbers come in no order. */
static pennon_status mark_listed(pn_bytes file, uint8_t *deleted, uint64_t rows,
                                 pennon_error *error) {
    pn_buffer numbers = {0};
    pennon_status status = pn_ipc_read_integers(file, rows, &numbers, error);
    for (size_t at = 0; status == PENNON_OK && at < numbers.size; at += 4) {
        uint64_t row = pn_load(numbers.data + at, 4);
        if (row < rows) {
            pn_bit_put(deleted, row, true);
        } else {
            status = pn_corrupt(error, "row %" PRIu64 " is deleted from a fragment of %" PRIu64,
                                row, rows);
        }
    }
    pn_buffer_release(&numbers);
    return status;
}

static pennon_status in_source(const pn_fragment *fragment, pennon_status status,
                               pennon_error *error) {
    const char *location = fragment->deletions->location;
    if (location) return pn_error_add_context(error, status, "%s", pn_location_name(location).text);
    return pn_error_add_context(error, status, "the deletions of fragment %" PRIu32, fragment->id);
}

static pennon_status mark_deleted(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                  pn_traffic *traffic, uint8_t *deleted, pennon_error *error) {
    const pn_deletion_source *source = fragment->deletions;
    pn_buffer file = {0};
    pennon_status status = PENNON_OK;
    if (source->location)
        status = pn_snapshot_read_file(snapshot, source->location, traffic, &file, error);
    if (status == PENNON_OK) {
        pn_bytes stored = source->location ? pn_buffer_bytes(&file) : source->bitmap;
        status = source->is_arrow ? mark_listed(stored, deleted, fragment->rows, error)
                                  : pn_roaring_read(stored, deleted, fragment->rows, error);
        status = in_source(fragment, status, error);
    }
    pn_buffer_release(&file);
    return status;
}

/* A bitmap for the most rows that a manifest can claim takes 512 MiB, so a file has to agree. */
static pennon_status confirm_rows(pn_store *store, const pn_fragment *fragment,
                                  pennon_error *error) {
    enum { MOST_UNCONFIRMED = 1 << 24 };
    if (fragment->rows <= MOST_UNCONFIRMED || fragment->file_count == 0) return PENNON_OK;
    uint64_t rows = 0;
    PN_TRY(pn_data_file_count_rows(store, fragment->files, &rows, error));
    if (rows == fragment->rows) return PENNON_OK;
    return pn_corrupt(error, "%s: it has %" PRIu64 " rows, but the manifest says %" PRIu64,
                      pn_location_name(fragment->files->location).text, rows, fragment->rows);
}

pennon_status pn_deletions_read(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                pn_traffic *traffic, pn_deletions **out, pennon_error *error) {
    *out = NULL;
    PN_TRY(confirm_rows(snapshot->store, fragment, error));
    /* One allocation: the struct, the bitmap in whole blocks and with slack, the ranks. */
    size_t blocks = fragment->rows / BLOCK_ROWS + 1;
    size_t bitmap_size = blocks * BLOCK_BYTES + PN_SLACK;
    size_t size = sizeof(pn_deletions) + bitmap_size + blocks * sizeof(uint32_t);
    pn_deletions *deletions = pn_calloc(1, size);
    if (!deletions) return pn_out_of_memory(error);
    uint8_t *bitmap = (uint8_t *)(deletions + 1);
    uint32_t *ranks = (uint32_t *)(bitmap + bitmap_size);
    pennon_status status = mark_deleted(snapshot, fragment, traffic, bitmap, error);
    if (status != PENNON_OK) {
        pn_free(deletions);
        return status;
    }

    pn_bitmap_invert(bitmap, fragment->rows);
    pn_bitmap_fill(bitmap, fragment->rows, 8, false);
    uint64_t live = 0;
    for (size_t block = 0; block < blocks; block++) {
        ranks[block] = (uint32_t)live;
        live += pn_bitmap_count(bitmap, block * BLOCK_ROWS, BLOCK_ROWS);
    }
    *deletions = (pn_deletions){.live = bitmap,
                                .rows = fragment->rows,
                                .deleted_rows = fragment->rows - live,
                                .ranks = ranks};
    pn_cached_init(&deletions->cached, size, destroy);
    *out = deletions;
    return PENNON_OK;
}

static pn_cache_key key_of(const pn_snapshot *snapshot, const pn_fragment *fragment) {
    const pn_deletion_source *source = fragment->deletions;
    if (!source->location)
        return (pn_cache_key){snapshot->identity, PN_CACHE_DELETIONS, .part = fragment->id};
    return (pn_cache_key){pn_file_identity(snapshot, source->location, 0, &source->identity),
                          PN_CACHE_DELETIONS, fragment->rows, fragment->deleted_rows};
}

pennon_status pn_deletions_load(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                pn_traffic *traffic, pn_deletions **out, pennon_error *error) {
    *out = NULL;
    if (!fragment->deletions) return PENNON_OK;
    const pn_cache_key key = key_of(snapshot, fragment);
    *out = (pn_deletions *)pn_cache_find(snapshot->cache, key);
    if (*out) return PENNON_OK;

    pn_deletions *deletions = NULL;
    PN_TRY(pn_deletions_read(snapshot, fragment, traffic, &deletions, error));
    uint64_t found = deletions->deleted_rows;
    if (found != fragment->deleted_rows) {
        pn_deletions_release(deletions);
        pennon_status status =
            pn_corrupt(error, "%" PRIu64 " rows are deleted, but the manifest says %" PRIu64, found,
                       fragment->deleted_rows);
        return in_source(fragment, status, error);
    }
    pn_cache_add(snapshot->cache, key, &deletions->cached);
    *out = deletions;
    return PENNON_OK;
}

typedef struct preload {
    const pn_snapshot *snapshot;
    pn_traffic *traffic;
    pn_buffer seen, fragments;
} preload;

static pennon_status load_listed(void *user, size_t item, pennon_error *error) {
    const preload *self = user;
    pn_deletions *deletions;
    PN_TRY(pn_deletions_load(self->snapshot, ((const pn_fragment **)self->fragments.data)[item],
                             self->traffic, &deletions, error));
    pn_deletions_release(deletions);
    return PENNON_OK;
}

/* What a disk cache has is loaded sooner than a thread would start. */
static bool is_at_hand(const pn_snapshot *snapshot, const pn_fragment *fragment) {
    pn_deletions *found =
        (pn_deletions *)pn_cache_find(snapshot->cache, key_of(snapshot, fragment));
    const bool is_here =
        found || (snapshot->context->disk_cache && !snapshot->original &&
                  pn_deletions_load(snapshot, fragment, &(pn_traffic){.notes_misses = true}, &found,
                                    NULL) == PENNON_OK);
    pn_deletions_release(found);
    return is_here;
}

static pennon_status list_uncached(preload *self, const pn_address *rows, size_t count,
                                   pennon_error *error) {
    const pn_snapshot *snapshot = self->snapshot;
    PN_TRY(pn_buffer_append_zeros(&self->seen, pn_bitmap_size(snapshot->fragment_count), error));
    for (size_t i = 0; i < count; i++) {
        const pn_fragment *fragment = rows[i].fragment;
        if (!fragment || !fragment->deletions ||
            pn_bit(self->seen.data, (size_t)(fragment - snapshot->fragments)))
            continue;
        pn_bit_put(self->seen.data, (size_t)(fragment - snapshot->fragments), true);
        if (!is_at_hand(snapshot, fragment))
            PN_TRY(pn_buffer_append(&self->fragments, &fragment, sizeof(pn_fragment *), error));
    }
    return PENNON_OK;
}

/* Loads those of some rows' fragments side by side, if they are remote. */
static pennon_status load_together(const pn_snapshot *snapshot, const pn_address *rows,
                                   size_t count, pn_traffic *traffic, pennon_error *error) {
    if (!snapshot->has_remote_files || count < 2) return PENNON_OK;
    preload self = {snapshot, .traffic = traffic};
    pennon_status status = list_uncached(&self, rows, count, error);
    if (status == PENNON_OK)
        status =
            pn_parallel_for(snapshot->context->waiting_pool,
                            self.fragments.size / sizeof(pn_fragment *), load_listed, &self, error);
    pn_buffer_release(&self.seen);
    pn_buffer_release(&self.fragments);
    return status;
}

/* Lets `change` alter each row that lies in a fragment with deletions. */
static pennon_status apply_deletions(const pn_snapshot *snapshot, pn_address *rows, size_t count,
                                     void (*change)(const pn_deletions *, pn_address *),
                                     pn_traffic *traffic, pennon_error *error) {
    PN_TRY(load_together(snapshot, rows, count, traffic, error));
    const pn_fragment *last = NULL;
    pn_deletions *deletions = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].fragment || !rows[i].fragment->deletions) continue;
        if (rows[i].fragment != last) {
            pn_deletions_release(deletions);
            last = rows[i].fragment;
            PN_TRY(pn_deletions_load(snapshot, last, traffic, &deletions, error));
        }
        change(deletions, &rows[i]);
    }
    pn_deletions_release(deletions);
    return PENNON_OK;
}

static void forget_if_deleted(const pn_deletions *deletions, pn_address *row) {
    if (!pn_bit(deletions->live, row->row)) row->fragment = NULL;
}

pennon_status pn_forget_deleted(const pn_snapshot *snapshot, pn_address *rows, size_t count,
                                pn_traffic *traffic, pennon_error *error) {
    return apply_deletions(snapshot, rows, count, forget_if_deleted, traffic, error);
}

uint64_t pn_deletions_rank(const pn_deletions *deletions, uint64_t row) {
    if (!deletions) return row;
    uint64_t within = row % BLOCK_ROWS;
    return deletions->ranks[row / BLOCK_ROWS] +
           pn_bitmap_count(deletions->live, row - within, within);
}

uint64_t pn_deletions_select(const pn_deletions *deletions, uint64_t rank) {
    if (!deletions) return rank;
    size_t block = 0;
    for (size_t count = deletions->rows / BLOCK_ROWS + 1; count > 1; count -= count / 2) {
        if (deletions->ranks[block + count / 2] <= rank) block += count / 2;
    }
    rank -= deletions->ranks[block];
    for (uint64_t row = block * BLOCK_ROWS;; row += 64) {
        uint64_t word = pn_load(deletions->live + row / 8, 8);
        uint64_t live = (uint64_t)__builtin_popcountll(word);
        if (rank < live) {
            for (; rank > 0; rank--) word &= word - 1;
            return row + (uint64_t)__builtin_ctzll(word);
        }
        rank -= live;
    }
}

/* The last fragment that starts at or before the position, and so one that has live rows. */
static const pn_fragment *fragment_at(const pn_snapshot *snapshot, uint64_t position) {
    const pn_fragment *fragment = snapshot->fragments;
    for (size_t count = snapshot->fragment_count; count > 1; count -= count / 2) {
        if (fragment[count / 2].live_before <= position) fragment += count / 2;
    }
    return fragment;
}

static void turn_rank_into_row(const pn_deletions *deletions, pn_address *row) {
    row->row = (uint32_t)pn_deletions_select(deletions, row->row);
}

pennon_status pn_locate_positions(const pn_snapshot *snapshot, const uint64_t *positions,
                                  size_t count, pn_traffic *traffic, pn_address *out,
                                  pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (positions[i] >= snapshot->live_rows)
            return pn_invalid(error,
                              "position %" PRIu64 " is out of range: version %" PRIu64
                              " has %" PRIu64 " rows; give positions below that, counting from 0",
                              positions[i], snapshot->version, snapshot->live_rows);
    }
    for (size_t i = 0; i < count; i++) {
        const pn_fragment *fragment = fragment_at(snapshot, positions[i]);
        out[i] = (pn_address){fragment, (uint32_t)(positions[i] - fragment->live_before)};
    }
    return apply_deletions(snapshot, out, count, turn_rank_into_row, traffic, error);
}
