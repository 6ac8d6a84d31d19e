/* A part whose batches the host pushes. The input reads them from a stream that holds one at a
 * time, and that ends after each. */
#include "write/job.h"

struct pennon_part_writer {
    struct ArrowSchema schema; /* until the input takes it */
    struct ArrowArray batch;   /* likewise */
    pn_input input;
    pn_target own_target;
    pn_fragment_writer files;
    pennon_write_part *part; /* NULL once it is finished, or has failed */
    pn_write_progress progress;
    pennon_error error; /* the layers below read theirs */
};

static int take_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    pennon_part_writer *self = stream->private_data;
    *out = self->schema;
    self->schema.release = NULL;
    return 0;
}

static int take_batch(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    pennon_part_writer *self = stream->private_data;
    *out = self->batch;
    self->batch.release = NULL;
    return 0;
}

static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }

/* Each call enters the cancel scope anew, since it may come from another thread. */
static void begin_call(pennon_part_writer *self) {
    const pn_write_progress before = self->progress;
    pn_write_progress_begin(&self->progress);
    self->progress.counters = before.counters;
    self->progress.poll = before.poll;
    self->progress.user = before.user;
    self->progress.due_ns = before.due_ns;
}

static void give_up(pennon_part_writer *self) {
    if (self->part && self->files.target) {
        const pennon_status ended = pn_fragment_writer_end(&self->files, PENNON_CANCELLED, NULL);
        (void)ended;
    }
    pennon_write_part_close(self->part);
    self->part = NULL;
    pn_input_release(&self->input);
    if (self->batch.release) self->batch.release(&self->batch);
}

static pennon_status end_call(pennon_part_writer *self, pennon_status status, pennon_error *error) {
    if (status != PENNON_OK) give_up(self);
    status = pn_write_progress_end(&self->progress, status, &self->error);
    if (status != PENNON_OK && error) *error = self->error;
    return status;
}

static pennon_status start(pennon_part_writer *self, const pennon_write_job *job,
                           const pennon_job_options *given, pennon_error *error) {
    struct ArrowArrayStream stream = {.get_schema = take_schema,
                                      .get_next = take_batch,
                                      .release = release_stream,
                                      .private_data = self};
    PN_TRY(pn_input_open(&self->input, &stream, error));
    pennon_job_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    self->progress.poll = options.poll;
    self->progress.user = options.poll_user;

    self->part = pn_calloc(1, sizeof *self->part);
    if (!self->part) return pn_out_of_memory(error);
    uint8_t id[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(id, error));
    self->part->job = pn_uuid_print(job->change.uuid);
    self->part->fragments.id = pn_uuid_print(id);

    const pn_target *target;
    PN_TRY(pn_job_find_target(job, &options, &self->own_target, &target, error));
    self->files = (pn_fragment_writer){.target = target,
                                       .spec = &job->spec,
                                       .counters = &self->progress.counters,
                                       .out = &self->part->fragments};
    return pn_input_bind(&self->input, &job->spec.table, target->branch.context->memory, error);
}

pennon_status pennon_part_writer_open(pennon_write_job *job, struct ArrowSchema *schema,
                                      const pennon_job_options *options, pennon_part_writer **out,
                                      pennon_error *error) {
    *out = NULL;
    if (!schema || !schema->release) return pn_invalid(error, "the schema is NULL or released");
    pennon_part_writer *self = pn_calloc(1, sizeof *self);
    if (!self) {
        schema->release(schema);
        return pn_out_of_memory(error);
    }
    self->schema = *schema;
    schema->release = NULL;
    pn_write_progress_begin(&self->progress);
    const pennon_status status = end_call(self, start(self, job, options, &self->error), error);
    if (status == PENNON_OK) {
        *out = self;
    } else {
        pennon_part_writer_close(self);
    }
    return status;
}

static pennon_status check_is_open(pennon_part_writer *self) {
    return self->part ? PENNON_OK : pn_invalid(&self->error, "the part is finished, or has failed");
}

static pennon_status write_batch(pennon_part_writer *self) {
    if (!self->batch.release) return pn_invalid(&self->error, "the batch is NULL or released");
    PN_TRY(check_is_open(self));
    return pn_fragment_writer_drain(&self->files, &self->input, &self->error);
}

pennon_status pennon_part_writer_append(pennon_part_writer *self, struct ArrowArray *batch,
                                        pennon_error *error) {
    if (batch) {
        self->batch = *batch;
        batch->release = NULL;
    }
    begin_call(self);
    return end_call(self, write_batch(self), error);
}

static pennon_status finish(pennon_part_writer *self, pennon_write_part **out) {
    PN_TRY(check_is_open(self));
    PN_TRY(pn_fragment_writer_cut(&self->files, &self->error));
    PN_TRY(pn_write_progress_report(&self->progress, &self->error));
    /* This deletes the files itself if it fails. */
    const pennon_status status = pn_fragment_writer_end(&self->files, PENNON_OK, &self->error);
    self->files.target = NULL;
    PN_TRY(status);
    *out = self->part;
    self->part = NULL;
    return PENNON_OK;
}

pennon_status pennon_part_writer_finish(pennon_part_writer *self, pennon_write_part **out,
                                        pennon_error *error) {
    *out = NULL;
    begin_call(self);
    return end_call(self, finish(self, out), error);
}

void pennon_part_writer_close(pennon_part_writer *self) {
    if (!self) return;
    give_up(self);
    pn_target_release(&self->own_target);
    pn_free(self);
}
