/* The pipeline delivers tasks in order, within its budget, and stops at a failure. */
#include <sched.h>
#include <unistd.h>

#include "check.h"
#include "exec/pipeline.h"

enum { TASKS = 3000, TASK_BYTES = 1000, THREADS = 4 };

typedef struct job {
    size_t cut;
    size_t failing; /* the first of the tasks that fail */
    atomic_size_t started;
} job;

typedef struct task {
    size_t number;
    size_t *square; /* on the heap, so that a task that is never released shows as a leak */
} task;

static bool cut(void *owner, void *next, size_t *bytes) {
    job *all = owner;
    if (all->cut == TASKS) return false;
    ((task *)next)->number = all->cut++;
    *bytes = TASK_BYTES;
    return true;
}

static pennon_status run_task(void *owner, void *worker, void *untyped, pennon_error *error) {
    (void)worker;
    job *all = owner;
    task *mine = untyped;
    all->started++;
    if (mine->number % 7 == 0) sched_yield();
    if (mine->number >= all->failing) return pn_corrupt(error, "task %zu", mine->number);
    mine->square = pn_malloc(sizeof *mine->square);
    *mine->square = mine->number * mine->number;
    return PENNON_OK;
}

static void release_task(void *untyped) { pn_free(((task *)untyped)->square); }

static void release_worker(void *worker) { (void)worker; }

typedef struct fixture {
    job job;
    pn_run run;
    pn_pipeline *pipeline;
} fixture;

static void rewind_to(void *owner, const void *next) {
    ((job *)owner)->cut = ((const task *)next)->number;
}

static void start_in(fixture *f, size_t failing, pennon_context *context) {
    static const pn_pipeline_ops ops = {
        sizeof(task), 1, cut, run_task, release_task, release_worker, .rewind = rewind_to};
    pennon_error error;
    f->job = (job){.failing = failing};
    pn_run_init(&f->run, context, &(pennon_execute_options)PENNON_EXECUTE_OPTIONS_INIT);
    assert_ok(pn_pipeline_create(&f->run, &ops, &f->job, &f->pipeline, &error));
}

static void start(fixture *f, size_t failing, uint64_t memory_bytes) {
    pennon_error error;
    pennon_context *context = NULL;
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    options.threads = THREADS;
    options.memory_bytes = memory_bytes;
    assert_ok(pennon_context_create(&options, &context, &error));
    start_in(f, failing, context);
}

static void expect_tasks(fixture *f, size_t first, size_t end) {
    pennon_error error;
    for (size_t number = first; number < end; number++) {
        void *next;
        assert_ok(pn_pipeline_next(f->pipeline, &next, &error));
        assert_int_equal(*((task *)next)->square, number * number);
    }
}

static void finish(fixture *f) {
    pn_pipeline_close(f->pipeline);
    assert_int_equal(f->run.context->bytes_ahead, 0);
    pennon_context_close(f->run.context);
}

TEST(tasks_come_in_order) {
    fixture f;
    pennon_error error;
    void *next;
    start(&f, TASKS, 0);
    assert_int_equal(f.job.cut, 0);
    expect_tasks(&f, 0, TASKS);
    for (int again = 0; again < 2; again++) {
        assert_ok(pn_pipeline_next(f.pipeline, &next, &error));
        assert_null(next);
    }
    finish(&f);
}

TEST(the_first_failure_is_reported_in_its_turn) {
    fixture f;
    pennon_error error;
    void *next;
    start(&f, 100, 0);
    expect_tasks(&f, 0, 100);
    assert_fails(pn_pipeline_next(f.pipeline, &next, &error), PENNON_CORRUPT, "task 100");
    finish(&f);
}

TEST(work_ahead_stays_within_the_budget) {
    for (size_t room = 0; room <= 3; room++) {
        fixture f;
        start(&f, TASKS, room * TASK_BYTES + 1);
        for (size_t delivered = 1; delivered <= 200; delivered++) {
            expect_tasks(&f, delivered - 1, delivered);
            sched_yield();
            assert_in_range(f.job.started, delivered, delivered + room);
        }
        finish(&f);
    }
}

TEST(a_paused_reader_gives_its_memory_to_a_running_one_and_loses_no_task) {
    fixture paused, running;
    start(&paused, TASKS, 5 * TASK_BYTES + 1);
    pennon_context *context = paused.run.context;
    expect_tasks(&paused, 0, 1);
    while (paused.job.started < 4 || context->bytes_promised) sched_yield();
    assert_int_equal(context->bytes_ahead, 3 * TASK_BYTES);

    /* What is charged once the other has ended is the paused one's. */
    for (int tries = 0; context->bytes_ahead && tries < 1000; tries++) {
        usleep(20 * 1000);
        start_in(&running, TASKS, context);
        expect_tasks(&running, 0, 10);
        pn_pipeline_close(running.pipeline);
    }
    assert_int_equal(context->bytes_ahead, 0);
    expect_tasks(&paused, 1, TASKS);
    finish(&paused);
}

TEST(a_reader_can_go_back_to_its_task) {
    fixture f;
    start(&f, TASKS, 0);
    for (size_t number = 0; number < 100; number++) {
        expect_tasks(&f, number, number + 1);
        pn_pipeline_rewind(f.pipeline);
        expect_tasks(&f, number, number + 1);
    }
    finish(&f);
}

static pennon_status count_item(void *counts, void *worker, size_t item, pennon_error *error) {
    (void)worker;
    ((atomic_int *)counts)[item]++;
    sched_yield();
    return item >= 500 ? pn_corrupt(error, "item %zu", item) : PENNON_OK;
}

TEST(shared_items_run_once_and_the_first_failure_counts) {
    static atomic_int counts[1000];
    fixture f;
    pennon_error error;
    start(&f, TASKS, 0);
    void *worker = pn_pipeline_worker(f.pipeline, 0);
    assert_ok(pn_pipeline_share(f.pipeline, worker, 500, count_item, counts, &error));
    assert_fails(pn_pipeline_share(f.pipeline, worker, 1000, count_item, counts, &error),
                 PENNON_CORRUPT, "item 500");
    for (size_t i = 0; i < 500; i++) assert_int_equal(counts[i], 2);
    finish(&f);
}

TEST(a_cancelled_run_stops) {
    fixture f;
    pennon_error error;
    void *next;
    start(&f, TASKS, 0);
    expect_tasks(&f, 0, 10);
    f.run.cancelled = true;
    assert_fails(pn_pipeline_next(f.pipeline, &next, &error), PENNON_CANCELLED, "cancelled");
    finish(&f);
    assert_in_range(f.job.started, 10, 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_come_in_order),
        cmocka_unit_test(the_first_failure_is_reported_in_its_turn),
        cmocka_unit_test(work_ahead_stays_within_the_budget),
        cmocka_unit_test(a_paused_reader_gives_its_memory_to_a_running_one_and_loses_no_task),
        cmocka_unit_test(a_reader_can_go_back_to_its_task),
        cmocka_unit_test(shared_items_run_once_and_the_first_failure_counts),
        cmocka_unit_test(a_cancelled_run_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
