/* Partitions are searched in rounds. Those of one round may run on any threads: each starts from
 * the bound that the round began with, and their finds are merged in order. The first round is one
 * partition, to give the others a bound. */
#include "exec/search/ivf_probe.h"

#include <stdlib.h>

#include "exec/pipeline.h"
#include "runtime/parallel.h"

/* Without nprobes, a search goes PATIENCE times as far as the last partition that brought one of
 * the nearest rows, judging by at least FEWEST_LEADERS of those. */
enum { FEWEST_PROBES = 8, PATIENCE = 3, FEWEST_LEADERS = 10 };
/* These wait in the cache for their turn, and must not push each other out of it. */
enum { MOST_FETCHED_AHEAD = 64 };

typedef struct ranked {
    float distance;
    uint32_t partition;
} ranked;

typedef struct rounds {
    const pn_ivf_probe *probe;
    pn_top_k *pool;
    pn_top_k leaders; /* each with its partition's rank as its `address` */
    ranked *order;
    size_t next, end; /* the ranks that are left of this round */
    size_t fetched;   /* the ranks that have been fetched ahead */
    float bound;
} rounds;

typedef struct task {
    size_t rank;
    pn_top_k found;
} task;

void pn_ivf_worker_init(pn_ivf_worker *worker, pn_memory *memory) {
    pn_workspace_init(&worker->work, memory);
    pn_candidate_work_init(&worker->scratch, memory);
    worker->last = (pn_placed_partition){0};
}

void pn_ivf_worker_release(pn_ivf_worker *worker) {
    pn_workspace_release(&worker->work);
    pn_candidate_work_release(&worker->scratch);
    pn_partition_release(&worker->last);
}

static bool cut_task(void *owner, void *untyped_task, size_t *bytes) {
    rounds *self = owner;
    *bytes = 0;
    if (self->next == self->end) return false;
    *(task *)untyped_task = (task){self->next++, {.k = self->pool->k}};
    return true;
}

static pennon_status run_task(void *owner, void *untyped, void *untyped_task, pennon_error *error) {
    const rounds *self = owner;
    const pn_ivf_probe *probe = self->probe;
    pn_ivf_worker *worker = untyped;
    task *mine = untyped_task;
    if (!worker->work.memory) pn_ivf_worker_init(worker, probe->run->context->memory);
    size_t number = self->order[mine->rank].partition;
    if (!worker->last.partition || worker->last.partition->number != number) {
        pn_partition_release(&worker->last);
        pennon_status status =
            pn_partition_load(probe->source, number, &worker->work, &worker->last, error);
        pn_run_collect(probe->run, &worker->work);
        PN_TRY(status);
    }
    const pn_candidate_rule rule = {probe->allowed, self->bound, probe->ef};
    worker->scratch.rows_scored = 0;
    PN_TRY(pn_candidates_find(probe->query, worker->last, &rule, &worker->scratch, &mine->found,
                              error));
    probe->run->partitions_probed++;
    probe->run->codes_scored += worker->scratch.rows_scored;
    return PENNON_OK;
}

static void release_task(void *untyped_task) { pn_top_k_release(&((task *)untyped_task)->found); }
static void release_worker(void *worker) { pn_ivf_worker_release(worker); }

static pennon_status merge(rounds *self, const task *done, pennon_error *error) {
    for (size_t i = 0; i < done->found.count; i++) {
        pn_neighbour row = done->found.rows[i];
        row.address = done->rank;
        PN_TRY(pn_top_k_offer(self->pool, row, error));
        if (!self->probe->nprobes) PN_TRY(pn_top_k_offer(&self->leaders, row, error));
    }
    return PENNON_OK;
}

static pennon_status run_together(rounds *self, pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(task),
                                        .worker_size = sizeof(pn_ivf_worker),
                                        .cut = cut_task,
                                        .run = run_task,
                                        .release_task = release_task,
                                        .release_worker = release_worker};
    pn_pipeline *pipeline;
    void *done = NULL;
    pennon_status status = pn_pipeline_create(self->probe->run, &ops, self, &pipeline, error);
    do {
        if (status == PENNON_OK) status = pn_pipeline_next(pipeline, &done, error);
        if (status == PENNON_OK && done) status = merge(self, done, error);
    } while (status == PENNON_OK && done);
    pn_pipeline_close(pipeline);
    return status;
}

static pennon_status run_round(rounds *self, pn_ivf_worker *worker, pennon_error *error) {
    self->bound = pn_top_k_bound(self->pool);
    if (self->probe->may_recruit && self->end - self->next > 1) return run_together(self, error);
    pennon_status status = PENNON_OK;
    task mine;
    for (size_t bytes; status == PENNON_OK && cut_task(self, &mine, &bytes); release_task(&mine)) {
        status = run_task(self, worker, &mine, error);
        if (status == PENNON_OK) status = merge(self, &mine, error);
    }
    return status;
}

/* How many partitions to have searched after the next round. */
static uint64_t next_end(const rounds *self) {
    const pn_ivf_probe *probe = self->probe;
    uint64_t end = probe->nprobes;
    if (!end) {
        double root = sqrt((double)probe->source->model->partition_count * (double)probe->thinning);
        end = pn_max(FEWEST_PROBES, (uint64_t)root);
        for (size_t i = 0; i < self->leaders.count; i++)
            end = pn_max(end, (self->leaders.rows[i].address + 1) * PATIENCE);
    }
    if (end <= self->end && self->pool->count < probe->wanted) end = 2 * self->end;
    return pn_min(end, probe->source->model->partition_count);
}

static pennon_status fetch_partition(void *owner, size_t item, pennon_error *error) {
    const rounds *self = owner;
    const pn_ivf_probe *probe = self->probe;
    pn_workspace work;
    pn_placed_partition partition;
    pn_run_workspace(probe->run, &work);
    pennon_status status = pn_partition_load(
        probe->source, self->order[self->fetched + item].partition, &work, &partition, error);
    pn_partition_release(&partition);
    pn_run_collect(probe->run, &work);
    pn_workspace_release(&work);
    return status;
}

/* Loads a round's remote partitions all at once; with the first round, those of the second too. */
static pennon_status fetch_ahead(rounds *self, pennon_error *error) {
    const pn_ivf_probe *probe = self->probe;
    if (!probe->run->range_cache) return PENNON_OK;
    size_t end = self->next == 0 && probe->nprobes != 1 ? next_end(self) : self->end;
    self->fetched = pn_max(self->fetched, self->next);
    size_t count = pn_min(end - pn_min(end, self->fetched), MOST_FETCHED_AHEAD);
    if (count < 2) return PENNON_OK;
    PN_TRY(pn_parallel_for(probe->run->context->waiting_pool, count, fetch_partition, self, error));
    self->fetched += count;
    return PENNON_OK;
}

static int compare_ranked(const void *a, const void *b) {
    const ranked *left = a, *right = b;
    if (left->distance != right->distance) return left->distance < right->distance ? -1 : 1;
    return (left->partition > right->partition) - (left->partition < right->partition);
}

static pennon_status rank_partitions(rounds *self, pennon_error *error) {
    size_t count = self->probe->source->model->partition_count;
    self->order = pn_malloc(count * (sizeof(ranked) + sizeof(float)));
    if (!self->order) return pn_out_of_memory(error);
    float *distances = (float *)(self->order + count);
    pn_ivf_rank_partitions(self->probe->query, distances);
    for (size_t i = 0; i < count; i++) self->order[i] = (ranked){distances[i], (uint32_t)i};
    qsort(self->order, count, sizeof(ranked), compare_ranked);
    return PENNON_OK;
}

pennon_status pn_ivf_probe_run(const pn_ivf_probe *probe, pn_ivf_worker *worker, pn_top_k *pool,
                               pennon_error *error) {
    rounds self = {probe, pool, .leaders.k = pn_max(probe->wanted, FEWEST_LEADERS), .end = 1};
    pennon_status status = rank_partitions(&self, error);
    for (; status == PENNON_OK && self.next < self.end; self.end = next_end(&self)) {
        status = fetch_ahead(&self, error);
        if (status == PENNON_OK) status = run_round(&self, worker, error);
    }
    pn_top_k_release(&self.leaders);
    pn_free(self.order);
    return status;
}
