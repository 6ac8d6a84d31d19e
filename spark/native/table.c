/* Catalogs and datasets. */
#include "call.h"

static jlong open_catalog(JNIEnv *env, jclass owner, jbyteArray kind, jobjectArray options) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    uint64_t count;
    const pennon_option *items = call_options(&call, options, &count);
    const char *name = call_text(&call, kind);
    pennon_catalog *catalog = NULL;
    (void)CALL(&call, pennon_catalog_open, name, items, count, &catalog);
    call_end(&call);
    return address_of(catalog);
}

static void close_catalog(JNIEnv *env, jclass owner, jlong catalog) {
    (void)env, (void)owner;
    pennon_catalog_close(pointer_to(catalog));
}

static void append_value(jni_call *call, jobject list, jmethodID add,
                         const struct ArrowArray *strings, int64_t row) {
    const int32_t *offsets = strings->buffers[1];
    const char *text = strings->buffers[2];
    jbyteArray value =
        call_new_bytes(call, text + offsets[row], (size_t)(offsets[row + 1] - offsets[row]));
    if (!value) return;
    (*call->env)->CallBooleanMethod(call->env, list, add, value);
    if ((*call->env)->ExceptionCheck(call->env))
        call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
    (*call->env)->DeleteLocalRef(call->env, value);
}

/* Appends the first `width` columns, which are strings, row by row. */
static void append_listing(jni_call *call, jobject list, struct ArrowArrayStream *listing,
                           int width) {
    JNIEnv *env = call->env;
    jmethodID add =
        (*env)->GetMethodID(env, (*env)->GetObjectClass(env, list), "add", "(Ljava/lang/Object;)Z");
    while (add && call_is_ok(call)) {
        struct ArrowArray batch = {0};
        if (listing->get_next(listing, &batch) != 0)
            call_fail(call, PENNON_STORAGE, "reading a listing failed");
        if (!batch.release) break;
        for (int64_t row = 0; row < batch.length; row++) {
            for (int i = 0; i < width; i++) append_value(call, list, add, batch.children[i], row);
        }
        batch.release(&batch);
    }
}

static void list_catalog(JNIEnv *env, jclass owner, jobject handle, jobjectArray levels,
                         jboolean of_tables, jobject list) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    uint64_t count;
    const char **names = call_texts(&call, levels, &count);
    pennon_catalog *catalog = call_object(&call, handle);
    struct ArrowArrayStream listing;
    if (CALL(&call, (of_tables ? pennon_catalog_list_tables : pennon_catalog_list_namespaces),
             catalog, names, count, &listing)) {
        append_listing(&call, list, &listing, 1);
        listing.release(&listing);
    }
    call_end(&call);
}

static void list_scalar_indexes(JNIEnv *env, jclass owner, jobject handle, jobject list) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_plan *plan = call_object(&call, handle);
    struct ArrowArrayStream listing;
    if (CALL(&call, pennon_plan_scalar_indexes, plan, &listing)) {
        append_listing(&call, list, &listing, 3);
        listing.release(&listing);
    }
    call_end(&call);
}

static jlong open_dataset(JNIEnv *env, jclass owner, jbyteArray uri, jobject catalog,
                          jobjectArray table_id, jobjectArray storage, jlong version,
                          jbyteArray tag, jbyteArray branch, jboolean has_as_of, jlong as_of_ns) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.context = shared_context();
    options.version = (uint64_t)version;
    options.tag = call_text(&call, tag);
    options.branch = call_text(&call, branch);
    options.as_of_ns = as_of_ns;
    options.has_as_of = has_as_of;
    options.storage_options = call_options(&call, storage, &options.storage_option_count);
    options.catalog = call_object(&call, catalog);
    options.table_id = call_texts(&call, table_id, &options.table_id_count);
    const char *location = call_text(&call, uri);
    pennon_dataset *dataset = NULL;
    if (CALL(&call, pennon_dataset_open, location, &options, &dataset) &&
        !CALL(&call, pennon_dataset_check_formats, dataset)) {
        pennon_dataset_close(dataset);
        dataset = NULL;
    }
    call_end(&call);
    return address_of(dataset);
}

static void close_dataset(JNIEnv *env, jclass owner, jlong dataset) {
    (void)env, (void)owner;
    pennon_dataset_close(pointer_to(dataset));
}

static pennon_dataset_info info_of(jni_call *call, jobject handle) {
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    const pennon_dataset *dataset = call_object(call, handle);
    if (dataset) pennon_dataset_describe(dataset, &info);
    return info;
}

static jlongArray describe_dataset(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_dataset_info info = info_of(&call, handle);
    const jlong facts[] = {(jlong)info.version, (jlong)info.manifest_digest, (jlong)info.rows};
    jlongArray numbers = call_new_longs(&call, facts, sizeof facts / sizeof *facts);
    call_end(&call);
    return numbers;
}

static jbyteArray public_uri(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    jbyteArray text = call_new_text(&call, info_of(&call, handle).public_uri);
    call_end(&call);
    return text;
}

static jbyteArray branch_of(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    jbyteArray text = call_new_text(&call, info_of(&call, handle).branch);
    call_end(&call);
    return text;
}

static jbyteArray stored_schema(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_dataset *dataset = call_object(&call, handle);
    struct ArrowSchema schema;
    char *json = NULL;
    if (CALL(&call, pennon_dataset_stored_schema, dataset, &schema)) {
        (void)CALL(&call, pennon_schema_to_json, &schema, &json);
        schema.release(&schema);
    }
    return call_end_with_json(&call, json);
}

static void check_schema(JNIEnv *env, jclass owner, jobject handle, jbyteArray json) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema;
    call_schema(&call, json, &schema);
    const pennon_dataset *dataset = call_object(&call, handle);
    (void)CALL(&call, pennon_dataset_check, dataset, &schema);
    if (schema.release) schema.release(&schema);
    call_end(&call);
}

static const JNINativeMethod METHODS[] = {
    {"openCatalog", "(" TEXT TEXTS ")J", open_catalog},
    {"closeCatalog", "(J)V", close_catalog},
    {"listCatalog", "(" HANDLE TEXTS "ZLjava/util/List;)V", list_catalog},
    {"listScalarIndexes", "(" HANDLE "Ljava/util/List;)V", list_scalar_indexes},
    {"openDataset", "(" TEXT HANDLE TEXTS TEXTS "J" TEXT TEXT "ZJ)J", open_dataset},
    {"closeDataset", "(J)V", close_dataset},
    {"describeDataset", "(" HANDLE ")[J", describe_dataset},
    {"publicUri", "(" HANDLE ")" TEXT, public_uri},
    {"branchOf", "(" HANDLE ")" TEXT, branch_of},
    {"storedSchema", "(" HANDLE ")" TEXT, stored_schema},
    {"checkSchema", "(" HANDLE TEXT ")V", check_schema},
};
const method_list table_methods = METHOD_LIST(METHODS);
