/* Making plans, and their JSON form. */
#include <string.h>

#include "call.h"

static void read_schema(jni_call *call, jbyteArray json, struct ArrowSchema *out) {
    size_t size;
    const char *text = call_bytes(call, json, &size);
    if (!CALL(call, pennon_schema_from_json, text, size, out)) out->release = NULL;
}

static jlong plan_scan(JNIEnv *env, jclass owner, jobject handle, jbyteArray schema_json,
                       jlong filter, jlong limit, jint batch_size, jboolean use_index) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema;
    read_schema(&call, schema_json, &schema);
    pennon_scan_options options = PENNON_SCAN_OPTIONS_INIT;
    options.schema = &schema;
    options.batch_size = (uint64_t)batch_size;
    options.filter_expr = pointer_to(filter);
    options.has_limit = limit >= 0;
    options.limit = limit >= 0 ? (uint64_t)limit : 0;
    options.no_index = !use_index;
    pennon_dataset *dataset = call_object(&call, handle);
    pennon_plan *plan = NULL;
    (void)CALL(&call, pennon_plan_scan, dataset, &options, &plan);
    if (schema.release) schema.release(&schema);
    call_end(&call);
    return address_of(plan);
}

static jlong plan_nearest(JNIEnv *env, jclass owner, jobject handle, jbyteArray schema_json,
                          jbyteArray column, jdoubleArray query, jint k, jbyteArray metric,
                          jbyteArray prefilter, jboolean use_index, jint nprobes,
                          jint refine_factor, jint ef, jboolean rescore) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema;
    read_schema(&call, schema_json, &schema);
    jsize dimension = (*env)->GetArrayLength(env, query);
    double *numbers = call_allocate(&call, (size_t)dimension, sizeof *numbers);
    if (numbers) (*env)->GetDoubleArrayRegion(env, query, 0, dimension, numbers);
    pennon_nearest_options options = PENNON_NEAREST_OPTIONS_INIT;
    options.schema = &schema;
    options.vector_column = call_text(&call, column);
    options.query = numbers;
    options.dimension = (uint64_t)dimension;
    options.k = (uint64_t)k;
    options.metric = call_text(&call, metric);
    options.prefilter = call_text(&call, prefilter);
    options.exact = !use_index;
    options.nprobes = (uint64_t)nprobes;
    options.refine_factor = (uint64_t)refine_factor;
    options.ef = (uint64_t)ef;
    options.no_rescore = !rescore;
    pennon_dataset *dataset = call_object(&call, handle);
    pennon_plan *plan = NULL;
    (void)CALL(&call, pennon_plan_nearest, dataset, &options, &plan);
    if (schema.release) schema.release(&schema);
    call_end(&call);
    return address_of(plan);
}

static jlong split_plan(JNIEnv *env, jclass owner, jobject handle, jlong count, jlong bytes,
                        jboolean whole_fragments) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_split_options options = PENNON_SPLIT_OPTIONS_INIT;
    options.count = (uint64_t)count;
    options.bytes = (uint64_t)bytes;
    options.whole_fragments = whole_fragments;
    pennon_plan *plan = call_object(&call, handle), *split = NULL;
    (void)CALL(&call, pennon_plan_split, plan, &options, &split);
    call_end(&call);
    return address_of(split);
}

static jbyteArray write_plan(JNIEnv *env, jclass owner, jobject handle, jboolean include_secrets) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    char *json = NULL;
    jbyteArray bytes = NULL;
    if (CALL(&call, pennon_plan_to_json, plan, include_secrets, &json))
        bytes = call_new_bytes(&call, json, strlen(json));
    pennon_free(json);
    call_end(&call);
    return bytes;
}

/* The JSON comes from the application's own driver, so the plan is trusted. */
static jlong read_plan(JNIEnv *env, jclass owner, jbyteArray json) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    size_t size;
    const char *text = call_bytes(&call, json, &size);
    pennon_plan *plan = NULL;
    if (CALL(&call, pennon_plan_from_json, text, size, &plan)) pennon_plan_trust(plan);
    call_end(&call);
    return address_of(plan);
}

static void close_plan(JNIEnv *env, jclass owner, jlong plan) {
    (void)env, (void)owner;
    pennon_plan_close(pointer_to(plan));
}

static const JNINativeMethod METHODS[] = {
    {"planScan", "(" HANDLE TEXT "JJIZ)J", plan_scan},
    {"planNearest", "(" HANDLE TEXT TEXT "[DI" TEXT TEXT "ZIIIZ)J", plan_nearest},
    {"splitPlan", "(" HANDLE "JJZ)J", split_plan},
    {"writePlan", "(" HANDLE "Z)" TEXT, write_plan},
    {"readPlan", "(" TEXT ")J", read_plan},
    {"closePlan", "(J)V", close_plan},
};
const method_list plan_methods = METHOD_LIST(METHODS);
