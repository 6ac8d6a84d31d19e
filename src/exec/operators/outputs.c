/* Reading the outputs of splits back in. They have been through the host, so they may be sliced,
 * joined into large batches, or spelled with other types. */
#include "arrow/convert.h"
#include "arrow/import.h"
#include "exec/operators/operator.h"

typedef struct outputs {
    pn_producer producer;
    pn_run *run;
    const pn_field *wanted;
    pn_arena arena; /* holds `schema` */
    pn_field schema;
    struct ArrowSchema given; /* what `schema` was read from; released between inputs */
    struct ArrowArray batch;
    size_t taken;       /* of the batch's rows */
    size_t first_split; /* whose output the first input is */
    size_t current, count;
    struct ArrowArrayStream inputs[];
} outputs;

static pennon_status read_schema(outputs *self, struct ArrowArrayStream *input,
                                 pennon_error *error) {
    struct ArrowSchema given = {0};
    PN_TRY(pn_import_check(input, input->get_schema(input, &given), error));
    self->given = given;
    pn_arena_release(&self->arena);
    PN_TRY(pn_import_plain_schema(&self->arena, &self->given, &self->schema, error));
    pn_mismatches found = {0};
    pn_convert_check(&self->schema, self->wanted, &found);
    pennon_status status = pn_mismatches_report(&found, error);
    return pn_error_add_context(error, status, "it lacks the schema that the plan's splits output");
}

/* Moves on to the next batch of the current input, or to the next input. */
static pennon_status advance(outputs *self, pennon_error *error) {
    struct ArrowArrayStream *input = &self->inputs[self->current];
    if (self->batch.release) self->batch.release(&self->batch);
    self->batch = (struct ArrowArray){0};
    self->taken = 0;
    if (!self->given.release) PN_TRY(read_schema(self, input, error));
    struct ArrowArray next = {0};
    PN_TRY(pn_import_check(input, input->get_next(input, &next), error));
    if (next.release) {
        self->batch = next;
    } else {
        input->release(input);
        input->release = NULL;
        self->given.release(&self->given);
        self->given.release = NULL;
        self->current++;
    }
    return PENNON_OK;
}

static pennon_status import_rows(void *user, size_t count, pn_array *batch, pennon_error *error) {
    const outputs *self = user;
    PN_TRY(pn_import_array(&self->given, &self->batch, self->taken, count, batch, error));
    return pn_convert(batch, &self->schema, self->wanted, error);
}

static pennon_status next_batch(outputs *self, pn_array *batch, pennon_error *error) {
    while (self->taken == (size_t)self->batch.length) {
        while (self->current < self->count && !self->inputs[self->current].release) self->current++;
        if (self->current == self->count) return PENNON_OK;
        PN_TRY(pn_run_check(self->run, error));
        PN_TRY(advance(self, error));
    }
    size_t count = pn_min((size_t)self->batch.length - self->taken, pn_operator_rows(self->run));
    PN_TRY(
        pn_operator_build(self->run, &self->schema.type, import_rows, self, count, batch, error));
    self->taken += batch->length;
    return PENNON_OK;
}

static pennon_status outputs_next(pn_producer *producer, pn_array *batch, pennon_error *error) {
    outputs *self = (outputs *)producer;
    pennon_status status = next_batch(self, batch, error);
    if (status == PENNON_CANCELLED) return status;
    return pn_error_add_context(error, status, "the output of split %zu",
                                self->first_split + self->current);
}

static void outputs_close(pn_producer *producer) {
    outputs *self = (outputs *)producer;
    if (self->batch.release) self->batch.release(&self->batch);
    if (self->given.release) self->given.release(&self->given);
    for (size_t i = self->current; i < self->count; i++) {
        if (self->inputs[i].release) self->inputs[i].release(&self->inputs[i]);
    }
    pn_arena_release(&self->arena);
    pn_free(self);
}

pennon_status pn_outputs_start(pn_run *run, const pn_field *schema,
                               struct ArrowArrayStream *const *inputs, size_t input_count,
                               pn_producer **chain, pennon_error *error) {
    outputs *self = pn_calloc(1, sizeof *self + input_count * sizeof **inputs);
    if (!self) return pn_out_of_memory(error);
    self->producer = (pn_producer){outputs_next, outputs_close};
    self->run = run;
    self->wanted = schema;
    self->count = input_count;
    for (size_t i = 0; i < input_count; i++) {
        if (!inputs[i]) continue;
        self->inputs[i] = *inputs[i];
        inputs[i]->release = NULL;
    }
    *chain = &self->producer;
    return PENNON_OK;
}

pennon_status pn_outputs_detach(pn_producer *all, size_t split, pn_producer **chain,
                                pennon_error *error) {
    outputs *self = (outputs *)all;
    struct ArrowArrayStream *input = &self->inputs[split];
    PN_TRY(pn_outputs_start(self->run, self->wanted, &input, 1, chain, error));
    ((outputs *)*chain)->first_split = split;
    return PENNON_OK;
}
