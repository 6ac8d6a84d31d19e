/* Reads the rows of a request in a context of its own, and reports the most bytes that its
 * allocator had out.
 *
 *   stress_peak REQUEST THREADS MEMORY */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "request.h"

static atomic_size_t held, peak;

static void *allocate(void *user, size_t size) {
    (void)user;
    const size_t now = atomic_fetch_add(&held, size) + size;
    for (size_t most = peak; now > most && !atomic_compare_exchange_weak(&peak, &most, now);)
        continue;
    void *block;
    return posix_memalign(&block, 64, size) == 0 ? block : NULL;
}

static void release(void *user, void *block, size_t size) {
    (void)user;
    held -= size;
    free(block);
}

static pennon_status count_rows(pennon_plan *plan, uint64_t *rows, pennon_error *error) {
    pennon_stream *stream;
    pennon_status status = pennon_plan_execute(plan, NULL, &stream, error);
    for (struct ArrowArray batch; status == PENNON_OK; batch.release(&batch)) {
        status = pennon_stream_next(stream, &batch, error);
        if (status != PENNON_OK || !batch.release) break;
        *rows += (uint64_t)batch.length;
    }
    pennon_stream_close(stream);
    return status;
}

int main(int argc, char **argv) {
    json_t *request = argc == 4 ? json_loads(argv[1], 0, NULL) : NULL;
    if (!request) give_up("usage: stress_peak REQUEST THREADS MEMORY");
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    options.threads = strtoull(argv[2], NULL, 10);
    options.memory_bytes = strtoull(argv[3], NULL, 10);
    options.allocator = &(const pennon_allocator){allocate, release, NULL};

    pennon_context *context;
    pennon_dataset *dataset;
    pennon_error error;
    pennon_plan *plan;
    uint64_t rows = 0;
    if (pennon_context_create(&options, &context, &error) != PENNON_OK ||
        request_open(request, context, &dataset, &error) != PENNON_OK ||
        request_plan(request, dataset, &plan, &error) != PENNON_OK ||
        count_rows(plan, &rows, &error) != PENNON_OK)
        give_up("%s", error.message);
    pennon_plan_close(plan);
    pennon_dataset_close(dataset);
    pennon_context_close(context);
    printf("{\"rows\": %" PRIu64 ", \"peak\": %zu, \"left\": %zu}\n", rows, (size_t)peak,
           (size_t)held);
    json_decref(request);
    return 0;
}
