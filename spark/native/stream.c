/* Running one split. SplitStream keeps these calls from overlapping with a close. */
#include <errno.h>
#include <stdlib.h>

#include "outputs.h"

typedef struct split_stream {
    pennon_stream *source; /* reads the table, or the outputs of the splits */
    pennon_stream *final;  /* turns its output into the plan's schema; NULL if it has that */
    struct ArrowArray batch;
    struct ArrowArrayStream exported;
} split_stream;

static pennon_stream *rows_of(const split_stream *split) {
    return split->final ? split->final : split->source;
}

static void release_batch(split_stream *split) {
    if (split->batch.release) split->batch.release(&split->batch);
}

static void destroy(split_stream *split) {
    release_batch(split);
    if (split->exported.release) split->exported.release(&split->exported);
    pennon_stream_close(split->final);
    pennon_stream_close(split->source);
    free(split);
}

/* Some splits, such as a search's, output other columns than the result has. The task then runs the
 * final step on its own output, and Spark merges the tasks' results. */
static void add_final_step(jni_call *call, pennon_plan *plan, uint64_t batch_size,
                           split_stream *split) {
    pennon_plan_info info = PENNON_PLAN_INFO_INIT;
    pennon_plan_describe(plan, &info);
    if (!info.has_split_schema) return;
    pennon_finish_options options = PENNON_FINISH_OPTIONS_INIT;
    options.is_partial = 1;
    options.batch_size = batch_size;
    struct ArrowArrayStream output;
    pennon_stream_export(split->source, &output);
    (void)CALL(call, pennon_plan_finish_with, plan, &output, 1, &options, &split->final);
}

static split_stream *create(jni_call *call) {
    split_stream *split = calloc(1, sizeof *split);
    if (!split) call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
    return split;
}

/* Ends the call that has opened the stream. */
static jlong hand_over(jni_call *call, split_stream *split) {
    if (split && !call_is_ok(call)) {
        destroy(split);
        split = NULL;
    }
    call_end(call);
    return address_of(split);
}

static jlong open_stream(JNIEnv *env, jclass owner, jobject handle, jint index, jint batch_size,
                         jint threads, jboolean as_result) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.has_split = index >= 0;
    options.split = index >= 0 ? (uint64_t)index : 0;
    options.batch_size = (uint64_t)batch_size;
    options.threads = (uint64_t)threads;
    options.context = shared_context();
    pennon_plan *plan = call_object(&call, handle);
    split_stream *split = create(&call);
    if (split && CALL(&call, pennon_plan_execute, plan, &options, &split->source) &&
        options.has_split && as_result)
        add_final_step(&call, plan, options.batch_size, split);
    return hand_over(&call, split);
}

static jlong open_final_step(JNIEnv *env, jclass owner, jobject handle, jobjectArray outputs,
                             jint batch_size) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_plan *plan = call_object(&call, handle);
    const jsize count = (*env)->GetArrayLength(env, outputs);
    struct ArrowArrayStream *inputs = call_allocate(&call, (size_t)count, sizeof *inputs);
    for (jsize i = 0; inputs && i < count; i++) {
        jbyteArray bytes = (*env)->GetObjectArrayElement(env, outputs, i);
        output_read(&call, bytes, &inputs[i]);
        (*env)->DeleteLocalRef(env, bytes);
    }
    pennon_finish_options options = PENNON_FINISH_OPTIONS_INIT;
    options.batch_size = (uint64_t)batch_size;
    split_stream *split = create(&call);
    if (split)
        (void)CALL(&call, pennon_plan_finish_with, plan, inputs, (size_t)count, &options,
                   &split->source);
    for (jsize i = 0; inputs && i < count; i++) {
        if (inputs[i].release) inputs[i].release(&inputs[i]);
    }
    return hand_over(&call, split);
}

static jbyteArray write_output(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const split_stream *split = call_object(&call, handle);
    jbyteArray bytes = split ? output_write(&call, split->source) : NULL;
    call_end(&call);
    return bytes;
}

/* The source's own failure says more than the final step's account of it. */
static pennon_status find_failure(const split_stream *split, pennon_error *error) {
    pennon_status status = pennon_stream_status(split->source, error);
    return status == PENNON_OK ? pennon_stream_status(rows_of(split), error) : status;
}

static bool advance(jni_call *call, split_stream *split) {
    if (!split) return false;
    release_batch(split);
    if (!CALL(call, pennon_stream_next, rows_of(split), &split->batch))
        (void)find_failure(split, &call->error);
    return split->batch.release != NULL;
}

static jlong next_batch(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    split_stream *split = call_object(&call, handle);
    bool has_batch = advance(&call, split);
    call_end(&call);
    return has_batch ? address_of(&split->batch) : 0;
}

static void *element(JNIEnv *env, jlongArray addresses, int64_t index) {
    jlong address;
    (*env)->GetLongArrayRegion(env, addresses, (jsize)index, 1, &address);
    return pointer_to(address);
}

static void move_columns(jni_call *call, split_stream *split, jlongArray arrays,
                         jlongArray schemas) {
    JNIEnv *env = call->env;
    int64_t count = split->batch.n_children;
    if ((*env)->GetArrayLength(env, arrays) != count ||
        (*env)->GetArrayLength(env, schemas) != count)
        call_fail(call, PENNON_INVALID_ARGUMENT, "give an array and a schema for each column");
    struct ArrowSchema schema;
    if (!CALL(call, pennon_stream_schema, rows_of(split), &schema)) return;
    for (int64_t i = 0; i < count; i++) {
        *(struct ArrowArray *)element(env, arrays, i) = *split->batch.children[i];
        *(struct ArrowSchema *)element(env, schemas, i) = *schema.children[i];
        split->batch.children[i]->release = NULL;
        schema.children[i]->release = NULL;
    }
    schema.release(&schema);
}

static jlong move_next_columns(JNIEnv *env, jclass owner, jobject handle, jlongArray arrays,
                               jlongArray schemas) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    split_stream *split = call_object(&call, handle);
    jlong rows = -1;
    if (advance(&call, split)) {
        rows = split->batch.length;
        move_columns(&call, split, arrays, schemas);
        release_batch(split);
    }
    call_end(&call);
    return rows;
}

static void check_stream(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const split_stream *split = call_object(&call, handle);
    if (split) (void)CALL(&call, find_failure, split);
    call_end(&call);
}

static jlong export_stream(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    split_stream *split = call_object(&call, handle);
    if (split) pennon_stream_export(rows_of(split), &split->exported);
    call_end(&call);
    return split ? address_of(&split->exported) : 0;
}

static void cancel_stream(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const split_stream *split = call_object(&call, handle);
    if (split) pennon_stream_cancel(split->source);
    if (split && split->final) pennon_stream_cancel(split->final);
    call_end(&call);
}

static void read_counters(JNIEnv *env, jclass owner, jobject handle, jlongArray out) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const split_stream *split = call_object(&call, handle);
    if (split) {
        pennon_counters counters = PENNON_COUNTERS_INIT;
        pennon_stream_counters(split->source, &counters);
        const jlong values[] = {(jlong)counters.bytes_read, (jlong)counters.requests,
                                (jlong)counters.rows_decoded, (jlong)counters.rows_returned,
                                (jlong)counters.rows_scanned};
        (*env)->SetLongArrayRegion(env, out, 0, sizeof values / sizeof *values, values);
    }
    call_end(&call);
}

static void close_stream(JNIEnv *env, jclass owner, jlong split) {
    (void)env, (void)owner;
    destroy(pointer_to(split));
}

static const JNINativeMethod METHODS[] = {
    {"openStream", "(" HANDLE "IIIZ)J", open_stream},
    {"openFinalStep", "(" HANDLE "[[BI)J", open_final_step},
    {"writeOutput", "(" HANDLE ")[B", write_output},
    {"nextBatch", "(" HANDLE ")J", next_batch},
    {"moveNextColumns", "(" HANDLE "[J[J)J", move_next_columns},
    {"checkStream", "(" HANDLE ")V", check_stream},
    {"exportStream", "(" HANDLE ")J", export_stream},
    {"cancelStream", "(" HANDLE ")V", cancel_stream},
    {"readCounters", "(" HANDLE "[J)V", read_counters},
    {"closeStream", "(J)V", close_stream},
};
const method_list stream_methods = METHOD_LIST(METHODS);
