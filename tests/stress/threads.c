/* stress_threads REQUESTS ROUNDS [fork]
 *
 * REQUESTS is a JSON array of the requests (request.h) that are plans, of one table. In each
 * round, threads share a new context, dataset and plans, and so race to fill every cache. They read
 * to the end, drop streams midway, cancel each other's streams and release each other's batches,
 * while the handles are closed under them in a random order. Whatever is read to its end must be
 * right.
 *
 * With `fork`, children are forked in the midst of that, and answer every request themselves. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/common.h"
#include "base/hash.h"
#include "request.h"

enum { THREADS = 8, TURNS = 6, MOST_REQUESTS = 32, FORKS = 3, CHILD_SECONDS = 120 };

static json_t *requests;
static size_t request_count;
static answer expected[MOST_REQUESTS];
static atomic_uint_fast64_t completed, dropped, cancelled;

#define REQUIRE(call)                                                     \
    do {                                                                  \
        if ((call) != PENNON_OK) give_up("%s: %s", #call, error.message); \
    } while (0)

static size_t pick(uint64_t *seed, size_t count) {
    *seed = pn_hash(seed, sizeof *seed, 0);
    return count ? *seed % count : 0;
}

static void check(size_t request, answer got) {
    if (!answers_equal(got, expected[request]))
        give_up("request %zu gave %" PRIu64 " rows that are not the expected %" PRIu64, request,
                got.rows, expected[request].rows);
    completed++;
}

typedef struct shared {
    pennon_context *context;
    pennon_dataset *dataset;
    pennon_plan *plans[MOST_REQUESTS];
    pthread_barrier_t handles_unneeded;
    /* What one thread leaves for the next that comes by. Exchanges order only the two threads that
     * meet, so they hide few races. */
    _Atomic(struct ArrowArray *) batch;
    _Atomic(pennon_stream *) handle;
} shared;

typedef struct worker {
    pthread_t thread;
    shared *all;
    uint64_t seed;
} worker;

static void swap_batch(shared *all, struct ArrowArray *mine) {
    struct ArrowArray *theirs = atomic_exchange(&all->batch, mine);
    if (theirs) theirs->release(theirs);
    free(theirs);
}

/* The other thread may be reading that stream, or have released it. */
static void swap_handle(shared *all, pennon_stream *mine) {
    pennon_stream *theirs = atomic_exchange(&all->handle, mine);
    if (!theirs) return;
    pennon_counters counters = PENNON_COUNTERS_INIT;
    pennon_error error;
    pennon_stream_counters(theirs, &counters);
    pennon_stream_cancel(theirs);
    pennon_status status = pennon_stream_status(theirs, &error);
    if (status != PENNON_OK && status != PENNON_CANCELLED) give_up("%s", error.message);
    pennon_stream_close(theirs);
}

static pennon_stream *start(worker *self, size_t request) {
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.threads = pick(&self->seed, 4);
    pennon_stream *stream;
    pennon_error error;
    REQUIRE(pennon_plan_execute(self->all->plans[request], &options, &stream, &error));
    return stream;
}

static void read_whole(pennon_stream *stream, size_t request) {
    answer got = {0};
    pennon_error error;
    REQUIRE(drain(stream, &got, &error));
    check(request, got);
}

static void drop_midway(worker *self, pennon_stream *stream) {
    pennon_error error;
    for (size_t left = pick(&self->seed, 4); left > 0; left--) {
        struct ArrowArray *batch = malloc(sizeof *batch);
        if (!batch) give_up("out of memory");
        REQUIRE(pennon_stream_next(stream, batch, &error));
        if (batch->release) {
            swap_batch(self->all, batch);
        } else {
            free(batch);
        }
    }
    pennon_stream_close(stream);
    dropped++;
}

static void read_until_cancelled(worker *self, pennon_stream *stream, size_t request) {
    struct ArrowArrayStream exported;
    struct ArrowSchema schema;
    struct ArrowArray batch;
    pennon_stream_export(stream, &exported);
    if (exported.get_schema(&exported, &schema) != 0) give_up("a stream has no schema");
    swap_handle(self->all, stream);
    answer got = {0};
    int code;
    for (; (code = exported.get_next(&exported, &batch)) == 0 && batch.release;
         batch.release(&batch))
        answer_add_batch(&got, &schema, &batch);
    if (code == 0) check(request, got);
    if (code != 0 && code != ECANCELED) give_up("%s", exported.get_last_error(&exported));
    cancelled += code != 0;
    schema.release(&schema);
    exported.release(&exported);
}

static void answer_anew(shared *all, size_t request) {
    answer got;
    pennon_error error;
    REQUIRE(request_answer(json_array_get(requests, request), all->context, all->dataset, &got,
                           &error));
    check(request, got);
}

static void take_turn(worker *self) {
    size_t request = pick(&self->seed, request_count);
    switch (pick(&self->seed, 4)) {
    case 0: read_whole(start(self, request), request); break;
    case 1: drop_midway(self, start(self, request)); break;
    case 2: read_until_cancelled(self, start(self, request), request); break;
    default: answer_anew(self->all, request);
    }
}

/* The last two streams outlive the handles that they came from. */
static void *work(void *argument) {
    worker *self = argument;
    for (int turn = 0; turn < TURNS; turn++) take_turn(self);
    size_t request = pick(&self->seed, request_count);
    pennon_stream *whole = start(self, request), *part = start(self, request);
    pthread_barrier_wait(&self->all->handles_unneeded);
    drop_midway(self, part);
    read_whole(whole, request);
    return NULL;
}

/* Every other round has the default context, which is then configured while it is in use. Small
 * limits make threads evict what others are reading. */
static pennon_context_options pick_limits(uint64_t *seed) {
    return (pennon_context_options){.struct_size = sizeof(pennon_context_options),
                                    .threads = 2 + pick(seed, 4),
                                    .memory_bytes = pick(seed, 3) ? 64 << 20 : 64 << 10,
                                    .cache_bytes = pick(seed, 3) ? 64 << 20 : 32 << 10};
}

static void open_handles(shared *all, bool has_own_context, uint64_t *seed) {
    pennon_error error;
    pennon_context_options limits = pick_limits(seed);
    if (has_own_context) REQUIRE(pennon_context_create(&limits, &all->context, &error));
    REQUIRE(request_open(json_array_get(requests, 0), all->context, &all->dataset, &error));
    for (size_t i = 0; i < request_count; i++)
        REQUIRE(request_plan(json_array_get(requests, i), all->dataset, &all->plans[i], &error));
}

static void close_handles(shared *all, uint64_t *seed) {
    size_t order[MOST_REQUESTS + 2] = {0}, count = request_count + 2;
    for (size_t i = 0; i < count; i++) {
        size_t other = pick(seed, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < count; i++) {
        if (order[i] == 0) pennon_context_close(all->context);
        if (order[i] == 1) pennon_dataset_close(all->dataset);
        if (order[i] >= 2) pennon_plan_close(all->plans[order[i] - 2]);
    }
}

/* A stream that had begun in the parent may refuse to go on in the child, but it can be closed. */
static pid_t fork_reader(shared *all, uint64_t *seed) {
    worker self = {.all = all, .seed = *seed};
    pennon_stream *begun = start(&self, pick(seed, request_count));
    struct ArrowArray batch;
    pennon_error error;
    REQUIRE(pennon_stream_next(begun, &batch, &error));
    pid_t child = fork();
    if (child < 0) give_up("cannot fork");
    if (child == 0) alarm(CHILD_SECONDS);
    batch.release(&batch);
    if (child == 0 && pick(seed, 2)) {
        if (drain(begun, &(answer){0}, &error) != PENNON_OK && !strstr(error.message, "fork"))
            give_up("%s", error.message);
    } else {
        pennon_stream_close(begun);
    }
    if (child > 0) return child;
    for (size_t i = 0; i < request_count; i++) read_whole(start(&self, i), i);
    answer_anew(all, pick(seed, request_count));
    swap_batch(all, NULL);
    close_handles(all, seed);
    _exit(0);
}

static void play_round(uint64_t round, bool forks) {
    uint64_t seed = round;
    shared all = {0};
    open_handles(&all, round % 2 == 0, &seed);
    pthread_barrier_init(&all.handles_unneeded, NULL, THREADS + 1);
    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (worker){.all = &all, .seed = seed + i};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            give_up("cannot start a thread");
    }
    pennon_error error;
    pennon_context_options limits = pick_limits(&seed);
    REQUIRE(pennon_configure(&limits, &error));
    pid_t children[FORKS];
    for (size_t i = 0; forks && i < FORKS; i++) children[i] = fork_reader(&all, &seed);

    pthread_barrier_wait(&all.handles_unneeded);
    close_handles(&all, &seed);
    for (size_t i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    swap_handle(&all, NULL);
    swap_batch(&all, NULL);
    pthread_barrier_destroy(&all.handles_unneeded);
    for (size_t i = 0; forks && i < FORKS; i++) {
        int status = 0;
        if (waitpid(children[i], &status, 0) < 0 || status != 0)
            give_up("a child of round %" PRIu64 " ended with the status %d", round, status);
    }
}

static void answer_on_one_thread(void) {
    pennon_context_options options = {.struct_size = sizeof options, .threads = 1};
    pennon_context *context;
    pennon_dataset *dataset;
    pennon_error error;
    REQUIRE(pennon_context_create(&options, &context, &error));
    REQUIRE(request_open(json_array_get(requests, 0), context, &dataset, &error));
    for (size_t i = 0; i < request_count; i++) {
        REQUIRE(
            request_answer(json_array_get(requests, i), context, dataset, &expected[i], &error));
        if (expected[i].rows == 0) give_up("request %zu has no rows", i);
    }
    pennon_dataset_close(dataset);
    pennon_context_close(context);
}

int main(int argc, char **argv) {
    requests = argc > 2 ? json_loads(argv[1], 0, NULL) : NULL;
    request_count = json_array_size(requests);
    if (request_count == 0 || request_count > MOST_REQUESTS)
        give_up("usage: stress_threads REQUESTS ROUNDS [fork]");
    answer_on_one_thread();
    uint64_t rounds = strtoull(argv[2], NULL, 10);
    for (uint64_t round = 0; round < rounds; round++) play_round(round, argc > 3);
    printf("{\"completed\": %" PRIuFAST64 ", \"dropped\": %" PRIuFAST64
           ", \"cancelled\": %" PRIuFAST64 "}\n",
           completed, dropped, cancelled);
    json_decref(requests);
    return 0;
}
