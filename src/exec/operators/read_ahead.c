/* Pulling batches on another thread while the consumer works. A pool only ever helps, so a consumer
 * that finds no batch and nobody at work pulls the next one itself. */
#include "exec/operators/operator.h"

enum { MOST_BATCHES = 4096 };

typedef struct read_ahead {
    pn_operator base;
    pn_job job;
    pn_run *run;
    uint64_t fork_generation;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    bool is_pulling, has_ended;
    pennon_error failure; /* what ended it, if its status is not good */
    size_t first, count, bytes;
    pn_array ring[MOST_BATCHES];
} read_ahead;

static bool wants_more(const read_ahead *self) {
    return !self->has_ended && self->count < MOST_BATCHES &&
           self->bytes < self->run->context->memory_bytes / 3;
}

/* Is called and returns with the lock held. */
static void pull(read_ahead *self) {
    self->is_pulling = true;
    pthread_mutex_unlock(&self->lock);
    pn_array batch = {0};
    pennon_error error;
    pennon_status status = pn_run_check(self->run, &error);
    if (status == PENNON_OK) status = self->base.input->next(self->base.input, &batch, &error);
    const bool has_rows = status == PENNON_OK && batch.length;
    if (!has_rows) pn_array_release(&batch);
    pthread_mutex_lock(&self->lock);
    if (has_rows) {
        self->bytes += pn_array_bytes(&batch);
        self->ring[(self->first + self->count++) % MOST_BATCHES] = batch;
    }
    if (status != PENNON_OK) self->failure = error;
    self->has_ended |= !has_rows;
    self->is_pulling = false;
    pthread_cond_signal(&self->changed);
}

static bool run_job(pn_job *job) {
    read_ahead *self = (read_ahead *)((char *)job - offsetof(read_ahead, job));
    pthread_mutex_lock(&self->lock);
    if (!self->is_pulling && wants_more(self)) pull(self);
    const bool goes_on = !self->is_pulling && wants_more(self);
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    read_ahead *self = (read_ahead *)producer;
    if (self->fork_generation != pn_fork_generation()) return pn_began_before_fork(error);
    pthread_mutex_lock(&self->lock);
    while (self->count == 0 && !self->has_ended) {
        if (self->is_pulling) {
            pn_wait(&self->changed, &self->lock);
        } else {
            pull(self);
        }
    }
    const pennon_status status = self->count ? PENNON_OK : self->failure.status;
    if (status != PENNON_OK && error) *error = self->failure;
    if (self->count) {
        *batch = pn_array_move(&self->ring[self->first++ % MOST_BATCHES]);
        self->count--;
        self->bytes -= pn_array_bytes(batch);
    }
    const bool wakes = !self->is_pulling && wants_more(self) && self->run->threads > 1;
    pthread_mutex_unlock(&self->lock);
    if (wakes) pn_pool_submit(self->run->context->waiting_pool, &self->job);
    return status;
}

static void close_operator(pn_producer *producer) {
    read_ahead *self = (read_ahead *)producer;
    /* In a forked child the thread is gone, and may have left the input half changed. */
    if (self->fork_generation != pn_fork_generation()) return;
    pthread_mutex_lock(&self->lock);
    self->has_ended = true;
    pthread_mutex_unlock(&self->lock);
    pn_pool_withdraw(self->run->context->waiting_pool, &self->job);
    for (size_t i = 0; i < self->count; i++)
        pn_array_release(&self->ring[(self->first + i) % MOST_BATCHES]);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    pn_operator_close(producer);
}

pennon_status pn_read_ahead_add(pn_run *run, pn_producer **chain, pennon_error *error) {
    read_ahead *self =
        pn_operator_add(sizeof *self, (pn_producer){next_batch, close_operator}, chain);
    if (!self) return pn_out_of_memory(error);
    self->job.run = run_job;
    self->run = run;
    self->fork_generation = pn_fork_generation();
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return PENNON_OK;
}
