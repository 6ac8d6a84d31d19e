/* Making plans, describing them, and their JSON form. */
#include "call.h"

static jlong plan_scan(JNIEnv *env, jclass owner, jobject handle, jbyteArray schema_json,
                       jlong filter, jobjectArray order, jlong offset, jlong limit, jint batch_size,
                       jboolean use_index) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema;
    call_schema(&call, schema_json, &schema);
    pennon_scan_options options = PENNON_SCAN_OPTIONS_INIT;
    options.schema = &schema;
    options.batch_size = (uint64_t)batch_size;
    options.filter_expr = pointer_to(filter);
    options.order_by = call_texts(&call, order, &options.order_by_count);
    options.offset = (uint64_t)offset;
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

/* Takes the plan, and returns one whose result has this schema and no more. A search would add its
 * scores to it. */
static pennon_plan *narrowed(jni_call *call, pennon_plan *plan, const struct ArrowSchema *schema) {
    pennon_narrow_options options = PENNON_NARROW_OPTIONS_INIT;
    options.schema = schema;
    pennon_plan *result = NULL;
    (void)CALL(call, pennon_plan_narrow, plan, &options, &result);
    pennon_plan_close(plan);
    return result;
}

static jlong plan_nearest(JNIEnv *env, jclass owner, jobject handle, jbyteArray schema_json,
                          jbyteArray column, jdoubleArray query, jint k, jbyteArray metric,
                          jbyteArray prefilter, jboolean use_index, jint nprobes,
                          jint refine_factor, jint ef, jboolean rescore, jbyteArray text,
                          jbyteArray text_json, jbyteArray text_column) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema;
    call_schema(&call, schema_json, &schema);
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
    options.full_text_query = call_text(&call, text);
    options.text_query_json = call_text(&call, text_json);
    options.text_column = call_text(&call, text_column);
    pennon_dataset *dataset = call_object(&call, handle);
    pennon_plan *plan = NULL;
    (void)CALL(&call, pennon_plan_nearest, dataset, &options, &plan);
    plan = narrowed(&call, plan, &schema);
    if (schema.release) schema.release(&schema);
    call_end(&call);
    return address_of(plan);
}

static jlong plan_search(JNIEnv *env, jclass owner, jobject handle, jbyteArray schema_json,
                         jbyteArray text, jbyteArray text_json, jbyteArray text_column, jint k,
                         jbyteArray prefilter, jboolean use_scalar_index) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema;
    call_schema(&call, schema_json, &schema);
    pennon_search_options options = PENNON_SEARCH_OPTIONS_INIT;
    options.schema = &schema;
    options.full_text_query = call_text(&call, text);
    options.text_query_json = call_text(&call, text_json);
    options.text_column = call_text(&call, text_column);
    options.k = (uint64_t)k;
    options.prefilter = call_text(&call, prefilter);
    options.no_index = !use_scalar_index;
    pennon_dataset *dataset = call_object(&call, handle);
    pennon_plan *plan = NULL;
    (void)CALL(&call, pennon_plan_search, dataset, &options, &plan);
    plan = narrowed(&call, plan, &schema);
    if (schema.release) schema.release(&schema);
    call_end(&call);
    return address_of(plan);
}

static jlong plan_aggregate(JNIEnv *env, jclass owner, jobject handle, jbyteArray schema_json,
                            jobjectArray values, jlong filter, jboolean use_index) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_aggregate_options options = PENNON_AGGREGATE_OPTIONS_INIT;
    options.values = call_texts(&call, values, &options.value_count);
    options.filter_expr = pointer_to(filter);
    options.no_index = !use_index;
    pennon_dataset *dataset = call_object(&call, handle);
    pennon_plan *plan = NULL;
    (void)CALL(&call, pennon_plan_aggregate, dataset, &options, &plan);
    if (schema_json) {
        struct ArrowSchema schema;
        call_schema(&call, schema_json, &schema);
        plan = narrowed(&call, plan, &schema);
        if (schema.release) schema.release(&schema);
    }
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

static jint count_splits(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    uint64_t count = 0;
    (void)CALL(&call, pennon_plan_split_count, plan, &count);
    call_end(&call);
    return (jint)count;
}

static jlongArray list_split(jni_call *call, const pennon_split_info *info) {
    enum { ESTIMATES = 2 };
    jlong *numbers = call_allocate(call, ESTIMATES + info->range_count, sizeof *numbers);
    if (!numbers) return NULL;
    numbers[0] = (jlong)info->estimated_rows;
    numbers[1] = (jlong)info->estimated_bytes;
    for (size_t i = 0; i < info->range_count; i++)
        numbers[ESTIMATES + i] = (jlong)info->ranges[i].fragment;
    return call_new_longs(call, numbers, ESTIMATES + info->range_count);
}

static jlongArray describe_split(JNIEnv *env, jclass owner, jobject handle, jint index) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    pennon_split_info info = PENNON_SPLIT_INFO_INIT;
    jlongArray numbers = NULL;
    if (CALL(&call, pennon_plan_describe_split, plan, (uint64_t)index, &info))
        numbers = list_split(&call, &info);
    call_end(&call);
    return numbers;
}

static jbyteArray segment_of(JNIEnv *env, jclass owner, jobject handle, jint index) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    pennon_split_info info = PENNON_SPLIT_INFO_INIT;
    (void)CALL(&call, pennon_plan_describe_split, plan, (uint64_t)index, &info);
    jbyteArray uuid = call_new_text(&call, info.segment);
    call_end(&call);
    return uuid;
}

static jlong scan_id(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    uint64_t id = 0;
    (void)CALL(&call, pennon_plan_scan_id, plan, &id);
    call_end(&call);
    return (jlong)id;
}

static jbyteArray filter_sql(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    pennon_expr *filter = plan ? pennon_plan_filter(plan) : NULL;
    char *sql = NULL;
    if (filter) (void)CALL(&call, pennon_expr_to_sql, filter, &sql);
    jbyteArray bytes = call_new_text(&call, sql);
    pennon_free(sql);
    pennon_expr_close(filter);
    call_end(&call);
    return bytes;
}

static jbyteArray write_plan(JNIEnv *env, jclass owner, jobject handle, jboolean include_secrets) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_plan *plan = call_object(&call, handle);
    char *json = NULL;
    (void)CALL(&call, pennon_plan_to_json, plan, include_secrets, &json);
    return call_end_with_json(&call, json);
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
    {"planScan", "(" HANDLE TEXT "J" TEXTS "JJIZ)J", plan_scan},
    {"planNearest", "(" HANDLE TEXT TEXT "[DI" TEXT TEXT "ZIIIZ" TEXT TEXT TEXT ")J", plan_nearest},
    {"planSearch", "(" HANDLE TEXT TEXT TEXT TEXT "I" TEXT "Z)J", plan_search},
    {"planAggregate", "(" HANDLE TEXT TEXTS "JZ)J", plan_aggregate},
    {"splitPlan", "(" HANDLE "JJZ)J", split_plan},
    {"countSplits", "(" HANDLE ")I", count_splits},
    {"describeSplit", "(" HANDLE "I)[J", describe_split},
    {"segmentOf", "(" HANDLE "I)" TEXT, segment_of},
    {"scanId", "(" HANDLE ")J", scan_id},
    {"filterSql", "(" HANDLE ")" TEXT, filter_sql},
    {"writePlan", "(" HANDLE "Z)" TEXT, write_plan},
    {"readPlan", "(" TEXT ")J", read_plan},
    {"closePlan", "(J)V", close_plan},
};
const method_list plan_methods = METHOD_LIST(METHODS);
