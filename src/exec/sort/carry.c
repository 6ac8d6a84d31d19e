/* A take of more rows than memory holds, from all over the table, that decodes each page once.
 *
 * One sort puts the rows' places in table order, each with its position in the result. The rows are
 * taken in that order, and a second sort carries them to their positions. Its keys are a position,
 * big-endian, and then the packed row. */
#include "exec/operators/operator.h"
#include "exec/scan/take.h"
#include "exec/sort/packed_rows.h"
#include "exec/sort/sort.h"

typedef struct carrier {
    pn_operator base; /* without an input */
    pn_run *run;
    const pn_type *columns;
    pn_packer packer;
    pn_sorter *rows;
    const pn_sort_batch *sorted;
    size_t used;       /* of its pairs */
    pn_buffer scratch; /* a key, and later the rows of a batch */
} carrier;

typedef struct loader {
    carrier *out;
    const pn_sorted_rows *source;
    pn_buffer addresses, positions; /* of the next take */
    size_t packed;                  /* of its rows */
    size_t input;                   /* of the sorter's, which is being filled */
} loader;

/* `addresses` has the first rows, and is used for the others. */
static pennon_status sort_places(const pn_run *run, pn_sorted_places *rest, pn_buffer *addresses,
                                 pn_sorter *out, pennon_error *error) {
    size_t input = 0;
    for (uint64_t position = 0; addresses->size;) {
        const pn_address *rows = (const pn_address *)addresses->data;
        for (size_t i = 0; i < addresses->size / sizeof *rows; i++) {
            const uint64_t place = pn_address_key(rest->rows.snapshot, rows[i]);
            PN_TRY(pn_sort_batch_add_word(pn_sorter_input(out, input), place, position++, error));
            PN_TRY(pn_sorter_take_in_turn(out, &input, error));
        }
        PN_TRY(pn_sorted_places_next(rest, run->context->memory_bytes / 16, addresses, error));
    }
    pn_buffer_release(addresses);
    return PENNON_OK;
}

static pennon_status pack_batch(void *user, const pn_array *batch, pennon_error *error) {
    loader *self = user;
    carrier *out = self->out;
    pn_buffer *key = &out->scratch;
    PN_TRY(pn_packer_admit(&out->packer, batch, error));
    for (size_t row = 0; row < batch->length; row++) {
        const uint64_t position = ((const uint64_t *)self->positions.data)[self->packed++];
        const uint64_t head = __builtin_bswap64(position);
        key->size = 0;
        PN_TRY(pn_buffer_append(key, &head, sizeof head, error));
        PN_TRY(pn_pack_row(&out->packer, batch, row, key, error));
        PN_TRY(pn_sort_batch_add_bytes(pn_sorter_input(out->rows, self->input),
                                       pn_buffer_bytes(key), position, error));
        PN_TRY(pn_sorter_take_in_turn(out->rows, &self->input, error));
    }
    return PENNON_OK;
}

static pennon_status take_listed(loader *self, pennon_error *error) {
    const pn_take take = {self->source->snapshot, self->source->projection,
                          self->addresses.size / sizeof(pn_address),
                          .rows = (const pn_address *)self->addresses.data};
    if (take.row_count == 0) return PENNON_OK;
    pn_producer *rows;
    PN_TRY(pn_take_start(self->out->run, &take, &rows, error));
    PN_TRY(pn_producer_drain(self->out->run, rows, pack_batch, self, error));
    self->addresses.size = self->positions.size = self->packed = 0;
    return PENNON_OK;
}

static pennon_status list_rows(void *user, const pn_sort_batch *places, pennon_error *error) {
    loader *self = user;
    const pn_keyed *pairs = pn_sort_batch_entries(places);
    for (size_t i = 0; i < pn_sort_batch_count(places); i++) {
        const pn_address row = {&self->source->snapshot->fragments[pairs[i].key >> 32],
                                (uint32_t)pairs[i].key};
        PN_TRY(pn_buffer_append(&self->addresses, &row, sizeof row, error));
        PN_TRY(pn_buffer_append(&self->positions, &pairs[i].item, sizeof(uint64_t), error));
    }
    const bool is_full = self->addresses.size >= self->out->run->context->memory_bytes / 32;
    return is_full ? take_listed(self, error) : PENNON_OK;
}

static pennon_status load(carrier *self, pn_sorted_places *rest, pn_buffer *first,
                          pennon_error *error) {
    pennon_context *context = self->run->context;
    const size_t threads = self->run->threads, budget = pn_sort_budget(context);
    loader in = {self, &rest->rows, .addresses.memory = context->memory,
                 .positions.memory = context->memory};
    pn_sorter *places;
    pennon_status status = pn_sorter_create(context, true, threads, budget / 2, &places, error);
    if (status == PENNON_OK) status = sort_places(self->run, rest, first, places, error);
    if (status == PENNON_OK)
        status = pn_sorter_create(context, false, threads, budget, &self->rows, error);
    if (status == PENNON_OK) status = pn_sorter_drain(places, list_rows, &in, error);
    pn_sorter_close(places);
    if (status == PENNON_OK) status = take_listed(&in, error);
    pn_buffer_release(&in.addresses);
    pn_buffer_release(&in.positions);
    return status;
}

static pennon_status unpack_batch(void *user, size_t count, pn_array *batch, pennon_error *error) {
    carrier *self = user;
    PN_TRY(pn_buffer_reset(&self->scratch, count * sizeof(void *), error));
    const uint8_t **rows = (const uint8_t **)self->scratch.data;
    for (size_t i = 0; i < count; i++)
        rows[i] = pn_sort_batch_key(self->sorted, self->used + i).data + sizeof(uint64_t);
    return pn_unpack_rows(rows, count, batch, error);
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    carrier *self = (carrier *)producer;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    PN_TRY(pn_run_check(self->run, error));
    if (!self->sorted || self->used == pn_sort_batch_count(self->sorted)) {
        self->used = 0;
        PN_TRY(pn_sorter_next(self->rows, &self->sorted, error));
    }
    if (!self->sorted) return PENNON_OK;
    const size_t count =
        pn_min(pn_sort_batch_count(self->sorted) - self->used, pn_operator_rows(self->run));
    PN_TRY(pn_operator_build(self->run, self->columns, unpack_batch, self, count, batch, error));
    self->used += batch->length;
    return PENNON_OK;
}

static void close_carrier(pn_producer *producer) {
    carrier *self = (carrier *)producer;
    pn_sorter_close(self->rows);
    pn_packer_release(&self->packer);
    pn_buffer_release(&self->scratch);
    pn_operator_close(producer);
}

pennon_status pn_carry_start(pn_run *run, pn_sorted_places *rest, pn_buffer *first,
                             pn_producer **out, pennon_error *error) {
    carrier *self = pn_operator_add(sizeof *self, (pn_producer){next_batch, close_carrier}, out);
    if (!self) return pn_out_of_memory(error);
    self->run = run;
    self->columns = &rest->rows.projection->output.type;
    self->scratch.memory = run->context->memory;
    return load(self, rest, first, error);
}
