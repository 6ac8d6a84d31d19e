/* Tasks are numbered as they are cut, and live in a ring:
 *
 *   delivered <= claimed <= cut <= delivered + slot_count
 *
 * One task is cut ahead of the claims, which tells whether another thread is worth waking. */
#include "exec/pipeline.h"

#include <pthread.h>

enum { SLOTS_PER_THREAD = 4, CACHE_LINE = 64 };

typedef struct slot {
    size_t bytes; /* estimated when cut; charged to the context from the claim to the delivery */
    bool is_done;
} slot;

typedef struct helper {
    pn_job job;
    pn_pipeline *pipeline;
    size_t worker;
    bool is_active; /* submitted, and has not yet found itself without work */
} helper;

struct pn_pipeline {
    pn_run *run;
    const pn_pipeline_ops *ops;
    void *owner;
    pn_arena arena;
    size_t slot_count, task_stride, worker_stride;
    slot *slots;
    uint8_t *tasks, *workers;
    helper *helpers; /* run->threads - 1 */
    bool has_helpers;
    uint64_t fork_generation; /* from when the first helper was woken */

    pthread_mutex_t lock;
    pthread_cond_t task_done;
    uint64_t delivered, claimed, cut;
    bool is_lent; /* the task before `delivered` is still with the reader */
    bool is_exhausted, is_closing;
    uint64_t failed; /* the first task that did, or UINT64_MAX */
    pennon_error failure;
};

static void *task_at(const pn_pipeline *pipeline, uint64_t number) {
    return pipeline->tasks + number % pipeline->slot_count * pipeline->task_stride;
}

static slot *slot_at(const pn_pipeline *pipeline, uint64_t number) {
    return &pipeline->slots[number % pipeline->slot_count];
}

void *pn_pipeline_worker(pn_pipeline *pipeline, size_t index) {
    return pipeline->workers + index * pipeline->worker_stride;
}

static void cut_ahead(pn_pipeline *pipeline) {
    uint64_t in_use = pipeline->cut - pipeline->delivered + pipeline->is_lent;
    if (pipeline->cut > pipeline->claimed || pipeline->is_exhausted ||
        in_use == pipeline->slot_count)
        return;
    slot *next = slot_at(pipeline, pipeline->cut);
    *next = (slot){0};
    void *task = memset(task_at(pipeline, pipeline->cut), 0, pipeline->task_stride);
    pipeline->is_exhausted = !pipeline->ops->cut(pipeline->owner, task, &next->bytes);
    pipeline->cut += !pipeline->is_exhausted;
}

/* The task that the reader needs next is always allowed, so every read makes progress. */
static bool can_claim(pn_pipeline *pipeline) {
    if (pipeline->is_closing || pipeline->failed != UINT64_MAX || pipeline->run->cancelled)
        return false;
    cut_ahead(pipeline);
    if (pipeline->claimed == pipeline->cut) return false;
    const pennon_context *context = pipeline->run->context;
    return (pipeline->claimed == pipeline->delivered && !pipeline->is_lent) ||
           pn_within(context->bytes_ahead, slot_at(pipeline, pipeline->claimed)->bytes,
                     context->memory_bytes);
}

/* Wakes one helper if there is work for it. It wakes the next in turn. */
static void unlock_and_recruit(pn_pipeline *pipeline) {
    helper *idle = NULL;
    for (size_t i = 0; !idle && i + 1 < pipeline->run->threads; i++) {
        if (!pipeline->helpers[i].is_active) idle = &pipeline->helpers[i];
    }
    if (idle && can_claim(pipeline)) {
        if (!pipeline->has_helpers) {
            pipeline->fork_generation = pn_fork_generation();
            pipeline->has_helpers = true;
        }
        idle->is_active = true;
        pn_pool_submit(pipeline->run->context->pool, &idle->job);
    }
    pthread_mutex_unlock(&pipeline->lock);
}

/* Called with the lock, which it drops while the task runs. */
static void claim_and_run(pn_pipeline *pipeline, size_t worker) {
    pennon_context *context = pipeline->run->context;
    const pn_pipeline_ops *ops = pipeline->ops;
    uint64_t number = pipeline->claimed++;
    slot *mine = slot_at(pipeline, number);
    void *task = task_at(pipeline, number);
    context->bytes_ahead += mine->bytes;
    unlock_and_recruit(pipeline);

    pennon_error error;
    pennon_status status =
        ops->run(pipeline->owner, pn_pipeline_worker(pipeline, worker), task, &error);
    size_t bytes = ops->weigh ? ops->weigh(task) : mine->bytes;

    pthread_mutex_lock(&pipeline->lock);
    context->bytes_ahead += bytes - mine->bytes;
    *mine = (slot){bytes, true};
    if (status != PENNON_OK && number < pipeline->failed) {
        pipeline->failed = number;
        pipeline->failure = error;
    }
    if (number == pipeline->delivered) pthread_cond_signal(&pipeline->task_done);
}

static bool help(pn_job *job) {
    helper *self = (helper *)job;
    pn_pipeline *pipeline = self->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    bool has_work = self->is_active = can_claim(pipeline);
    if (has_work) claim_and_run(pipeline, self->worker);
    pthread_mutex_unlock(&pipeline->lock);
    return has_work;
}

static void release_task(const pn_pipeline *pipeline, uint64_t number) {
    if (pipeline->ops->release_task) pipeline->ops->release_task(task_at(pipeline, number));
}

/* In a forked child the helpers are gone, perhaps in the middle of a task and with the lock. */
static bool is_orphaned(const pn_pipeline *pipeline) {
    return pipeline->has_helpers && pipeline->fork_generation != pn_fork_generation();
}

/* Does one step towards the next task, and tells whether that is settled: delivered, failed or past
 * the end. */
static bool advance(pn_pipeline *pipeline, void **task) {
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_lent = false;
    const slot *next = slot_at(pipeline, pipeline->delivered);
    bool is_settled = pipeline->delivered < pipeline->claimed && next->is_done;
    if (is_settled && pipeline->delivered != pipeline->failed) {
        pipeline->run->context->bytes_ahead -= next->bytes;
        *task = task_at(pipeline, pipeline->delivered++);
        pipeline->is_lent = true;
        unlock_and_recruit(pipeline);
        return true;
    }
    if (!is_settled && can_claim(pipeline)) {
        claim_and_run(pipeline, 0);
    } else if (!is_settled && pipeline->delivered < pipeline->claimed) {
        pn_wait(&pipeline->task_done, &pipeline->lock);
    } else {
        is_settled |= pipeline->is_exhausted && pipeline->delivered == pipeline->cut;
    }
    pthread_mutex_unlock(&pipeline->lock);
    return is_settled;
}

pennon_status pn_pipeline_next(pn_pipeline *pipeline, void **task, pennon_error *error) {
    *task = NULL;
    if (is_orphaned(pipeline)) return pn_began_before_fork(error);
    if (pipeline->is_lent) release_task(pipeline, pipeline->delivered - 1);
    pennon_status status = PENNON_OK;
    do {
        status = pn_run_check(pipeline->run, error);
    } while (status == PENNON_OK && !advance(pipeline, task));
    if (*task) return PENNON_OK;

    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_lent = false;
    if (status == PENNON_OK && pipeline->delivered == pipeline->failed) {
        status = pipeline->failure.status;
        if (error) *error = pipeline->failure;
    }
    pthread_mutex_unlock(&pipeline->lock);
    return status;
}

pennon_status pn_pipeline_create(pn_run *run, const pn_pipeline_ops *ops, void *owner,
                                 pn_pipeline **out, pennon_error *error) {
    pn_pipeline *pipeline = *out = pn_calloc(1, sizeof *pipeline);
    if (!pipeline) return pn_out_of_memory(error);
    pipeline->run = run;
    pipeline->ops = ops;
    pipeline->owner = owner;
    pipeline->failed = UINT64_MAX;
    pipeline->slot_count = run->threads * SLOTS_PER_THREAD;
    pipeline->task_stride = pn_round_up(ops->task_size, CACHE_LINE);
    pipeline->worker_stride = pn_round_up(ops->worker_size, CACHE_LINE);
    pn_arena *arena = &pipeline->arena;
    pipeline->slots = PN_NEW(arena, slot, pipeline->slot_count);
    pipeline->helpers = PN_NEW(arena, helper, run->threads - 1);
    pipeline->tasks = pn_arena_alloc(arena, pipeline->slot_count, pipeline->task_stride);
    pipeline->workers = pn_arena_alloc(arena, run->threads, pipeline->worker_stride);
    if (!pipeline->slots || !pipeline->helpers || !pipeline->tasks || !pipeline->workers) {
        pn_arena_release(arena);
        pn_free(pipeline);
        *out = NULL;
        return pn_out_of_memory(error);
    }
    for (size_t i = 0; i + 1 < run->threads; i++)
        pipeline->helpers[i] = (helper){.job.run = help, .pipeline = pipeline, .worker = i + 1};
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->task_done, NULL);
    return PENNON_OK;
}

void pn_pipeline_close(pn_pipeline *pipeline) {
    if (!pipeline || is_orphaned(pipeline)) return;
    pennon_context *context = pipeline->run->context;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_closing = true;
    pthread_mutex_unlock(&pipeline->lock);
    for (size_t i = 0; pipeline->has_helpers && i + 1 < pipeline->run->threads; i++)
        pn_pool_withdraw(context->pool, &pipeline->helpers[i].job);

    for (uint64_t number = pipeline->delivered; number < pipeline->claimed; number++)
        context->bytes_ahead -= slot_at(pipeline, number)->bytes;
    for (uint64_t number = pipeline->delivered - pipeline->is_lent; number < pipeline->cut;
         number++)
        release_task(pipeline, number);
    for (size_t i = 0; i < pipeline->run->threads; i++)
        pipeline->ops->release_worker(pn_pipeline_worker(pipeline, i));
    pthread_cond_destroy(&pipeline->task_done);
    pthread_mutex_destroy(&pipeline->lock);
    pn_arena_release(&pipeline->arena);
    pn_free(pipeline);
}
