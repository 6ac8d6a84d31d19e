#include "exec/scan/epoch.h"

#include "exec/batch.h"
#include "exec/scan/permutation.h"
#include "exec/scan/sorted_take.h"
#include "table/deletions.h"

/* Changing any of these changes the order that a seed gives. */
enum { WINDOW_BYTES = 32 << 20, ROW_OVERHEAD = 64, WINDOW_BLOCKS = 256 };

typedef struct epoch_state {
    pn_producer producer;
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_projection *projection;
    pn_epoch epoch; /* its share is what no window has covered yet */
    size_t row_bytes, window_rows;
    uint64_t block_rows;
    uint64_t turn; /* the row at which the first block starts; the last one wraps around */
    pn_buffer positions, addresses;
    pn_producer *window;
} epoch_state;

/* Which of the rows has this place in the order of all. A last, short block keeps its place. */
static uint64_t row_at(const epoch_state *self, uint64_t place) {
    const uint64_t rows = self->epoch.rows.count, blocks = rows / self->block_rows;
    const uint64_t block = place / self->block_rows;
    if (!self->epoch.shuffles) return place;
    if (block < blocks)
        place = pn_permute(self->epoch.seed, blocks, block) * self->block_rows +
                place % self->block_rows;
    return (place + self->turn) % rows;
}

static uint64_t position_of(const pn_subset *rows, uint64_t live_rows, uint64_t row) {
    if (!rows->bitmap) return row;
    size_t stride = 0;
    for (size_t count = pn_div_up(live_rows, PN_SUBSET_STRIDE); count > 1; count -= count / 2) {
        if (rows->ranks[stride + count / 2] <= row) stride += count / 2;
    }
    uint64_t left = row - rows->ranks[stride];
    const uint8_t *byte = rows->bitmap + stride * (PN_SUBSET_STRIDE / 8);
    for (; left >= (uint64_t)__builtin_popcount(*byte); byte++)
        left -= (uint64_t)__builtin_popcount(*byte);
    unsigned bits = *byte;
    for (; left; left--) bits &= bits - 1;
    return (uint64_t)(byte - rows->bitmap) * 8 + (uint64_t)__builtin_ctz(bits);
}

static void list_positions(const epoch_state *self, size_t count, uint64_t *positions) {
    const pn_subset *rows = &self->epoch.rows;
    const uint64_t live_rows = self->snapshot->live_rows;
    for (uint64_t i = 0, row = 0; i < count; i++) {
        const uint64_t place = self->epoch.first + i;
        if (i == 0 || place % self->block_rows == 0 || ++row == rows->count) {
            row = row_at(self, place);
            positions[i] = position_of(rows, live_rows, row);
        } else if (rows->bitmap) {
            positions[i] = pn_bitmap_find(rows->bitmap, positions[i - 1] + 1, live_rows, true);
        } else {
            positions[i] = row;
        }
    }
}

static void shuffle(uint64_t seed, pn_address *rows, size_t count) {
    for (; count > 1; count--) {
        pn_address *other = &rows[pn_random_below(&seed, count)];
        const pn_address last = rows[count - 1];
        rows[count - 1] = *other;
        *other = last;
    }
}

static pennon_status start_window(epoch_state *self, pennon_error *error) {
    pn_epoch *epoch = &self->epoch;
    /* All are about as large, so that the last is as well mixed as the others. */
    const size_t count = pn_div_up(epoch->count, pn_div_up(epoch->count, self->window_rows));
    PN_TRY(pn_buffer_reset(&self->positions, count * sizeof(uint64_t), error));
    PN_TRY(pn_buffer_reset(&self->addresses, count * sizeof(pn_address), error));
    uint64_t *positions = (uint64_t *)self->positions.data;
    pn_address *rows = (pn_address *)self->addresses.data;
    list_positions(self, count, positions);
    pn_traffic traffic = {0};
    PN_TRY(pn_locate_positions(self->snapshot, positions, count, &traffic, rows, error));
    self->run->bytes_read += traffic.bytes;
    self->run->requests += traffic.requests;
    if (epoch->shuffles) shuffle(pn_random_branch(epoch->seed, epoch->first), rows, count);
    epoch->first += count;
    epoch->count -= count;
    const pn_take take = {self->snapshot, self->projection, count, .rows = rows};
    return pn_sorted_take_start(self->run, &take, self->row_bytes, pn_min(epoch->batch_rows, count),
                                &self->window, error);
}

static void end_window(epoch_state *self) {
    if (self->window) self->window->close(self->window);
    self->window = NULL;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    epoch_state *self = (epoch_state *)producer;
    while (self->window || self->epoch.count) {
        if (!self->window) PN_TRY(start_window(self, error));
        PN_TRY(self->window->next(self->window, batch, error));
        if (batch->length) break;
        end_window(self);
    }
    return PENNON_OK;
}

static void close_epoch(pn_producer *producer) {
    epoch_state *self = (epoch_state *)producer;
    end_window(self);
    pn_buffer_release(&self->positions);
    pn_buffer_release(&self->addresses);
    pn_free(self);
}

/* By the largest fragment, in which the files' own structure counts least. */
static size_t guess_row_bytes(const pn_snapshot *snapshot, const pn_type *columns) {
    const pn_fragment none = {0}, *largest = &none;
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        if (snapshot->fragments[i].rows > largest->rows) largest = &snapshot->fragments[i];
    }
    return pn_row_bytes(columns, snapshot, largest);
}

pennon_status pn_epoch_start(pn_run *run, const pn_snapshot *snapshot,
                             const pn_projection *projection, const pn_epoch *epoch,
                             pn_producer **out, pennon_error *error) {
    epoch_state *self = pn_malloc(sizeof *self);
    if (!self) return pn_out_of_memory(error);
    const size_t row_bytes = guess_row_bytes(snapshot, &projection->stored.type);
    const size_t window_rows = pn_max(WINDOW_BYTES / (row_bytes + ROW_OVERHEAD), 1);
    const uint64_t block_rows =
        epoch->rows.count <= window_rows ? 1 : pn_min(window_rows, epoch->count) / WINDOW_BLOCKS;
    uint64_t random = ~epoch->seed;
    *self = (epoch_state){.producer = {next_batch, close_epoch},
                          .run = run,
                          .snapshot = snapshot,
                          .projection = projection,
                          .epoch = *epoch,
                          .row_bytes = row_bytes,
                          .window_rows = window_rows,
                          .block_rows = epoch->shuffles ? pn_max(block_rows, 1) : UINT64_MAX,
                          .turn = pn_random_below(&random, epoch->rows.count),
                          .positions.memory = run->context->memory,
                          .addresses.memory = run->context->memory};
    *out = &self->producer;
    return PENNON_OK;
}
