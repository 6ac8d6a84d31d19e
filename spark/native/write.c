/* Write jobs and their parts, deletes, and changes to catalogs: the methods of NativeWrites. */
#include <string.h>

#include "call.h"

static jlong begin_job(JNIEnv *env, jclass owner, jbyteArray uri, jobject catalog,
                       jobjectArray table_id, jobjectArray storage, jint mode, jbyteArray json,
                       jbyteArray tag, jbyteArray branch, jboolean has_stable_row_ids,
                       jbyteArray file_format, jboolean is_small, jlong max_rows, jlong max_bytes) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    struct ArrowSchema schema = {0};
    if (json) call_schema(&call, json, &schema);
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.context = shared_context();
    options.mode = (uint64_t)mode;
    options.schema = json ? &schema : NULL;
    options.tag = call_text(&call, tag);
    options.branch = call_text(&call, branch);
    options.has_stable_row_ids = has_stable_row_ids;
    options.file_format = call_text(&call, file_format);
    options.compression = is_small ? PENNON_COMPRESSION_SMALL : PENNON_COMPRESSION_FAST;
    options.max_rows_per_file = (uint64_t)max_rows;
    options.max_bytes_per_file = (uint64_t)max_bytes;
    options.storage_options = call_options(&call, storage, &options.storage_option_count);
    options.catalog = call_object(&call, catalog);
    options.table_id = call_texts(&call, table_id, &options.table_id_count);
    const char *location = call_text(&call, uri);
    pennon_write_job *job = NULL;
    (void)CALL(&call, pennon_write_begin, location, &options, &job);
    if (schema.release) schema.release(&schema);
    call_end(&call);
    return address_of(job);
}

static void close_job(JNIEnv *env, jclass owner, jlong job) {
    (void)env, (void)owner;
    pennon_write_job_close(pointer_to(job));
}

static jbyteArray job_schema(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_write_job *job = call_object(&call, handle);
    struct ArrowSchema schema;
    char *json = NULL;
    if (CALL(&call, pennon_write_job_schema, job, &schema)) {
        (void)CALL(&call, pennon_schema_to_json, &schema, &json);
        schema.release(&schema);
    }
    return call_end_with_json(&call, json);
}

static jbyteArray write_job(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const pennon_write_job *job = call_object(&call, handle);
    char *json = NULL;
    (void)CALL(&call, pennon_write_job_to_json, job, &json);
    return call_end_with_json(&call, json);
}

static jlong read_job(JNIEnv *env, jclass owner, jbyteArray json) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    size_t size;
    const char *text = call_bytes(&call, json, &size);
    pennon_write_job *job = NULL;
    (void)CALL(&call, pennon_write_job_from_json, text, size, &job);
    call_end(&call);
    return address_of(job);
}

static jlong open_part(JNIEnv *env, jclass owner, jobject handle, jbyteArray json, jobject catalog,
                       jobjectArray storage) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_job_options options = PENNON_JOB_OPTIONS_INIT;
    options.context = storage ? shared_context() : NULL;
    options.storage_options = call_options(&call, storage, &options.storage_option_count);
    options.catalog = call_object(&call, catalog);
    pennon_write_job *job = call_object(&call, handle);
    struct ArrowSchema schema;
    call_schema(&call, json, &schema);
    pennon_part_writer *writer = NULL;
    (void)CALL(&call, pennon_part_writer_open, job, &schema, &options, &writer);
    call_end(&call);
    return address_of(writer);
}

static void mark_released(struct ArrowArray *array) { array->release = NULL; }

/* Java keeps the memory, and has no function that it could name for the release. */
static void lend(struct ArrowArray *array) {
    array->release = mark_released;
    for (int64_t i = 0; i < array->n_children; i++) lend(array->children[i]);
    if (array->dictionary) lend(array->dictionary);
}

static void append_batch(JNIEnv *env, jclass owner, jobject handle, jlong batch) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_part_writer *writer = call_object(&call, handle);
    lend(pointer_to(batch));
    (void)CALL(&call, pennon_part_writer_append, writer, pointer_to(batch));
    call_end(&call);
}

static jbyteArray finish_part(JNIEnv *env, jclass owner, jobject handle) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_part_writer *writer = call_object(&call, handle);
    pennon_write_part *part = NULL;
    char *json = NULL;
    (void)CALL(&call, pennon_part_writer_finish, writer, &part);
    (void)CALL(&call, pennon_write_part_to_json, part, &json);
    pennon_write_part_close(part);
    return call_end_with_json(&call, json);
}

static void close_part(JNIEnv *env, jclass owner, jlong writer) {
    (void)env, (void)owner;
    pennon_part_writer_close(pointer_to(writer));
}

static void end_job(JNIEnv *env, jclass owner, jobject handle, jobjectArray texts,
                    jboolean commits) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    uint64_t count;
    const char **json = call_texts(&call, texts, &count);
    pennon_write_part **parts = call_allocate(&call, count, sizeof *parts);
    for (size_t i = 0; parts && i < count; i++)
        (void)CALL(&call, pennon_write_part_from_json, json[i], strlen(json[i]), &parts[i]);
    const pennon_write_part *const *given = (const pennon_write_part *const *)parts;
    pennon_write_job *job = call_object(&call, handle);
    if (commits) {
        (void)CALL(&call, pennon_write_job_commit, job, given, count, NULL, NULL);
    } else {
        (void)CALL(&call, pennon_write_job_discard, job, given, count, NULL);
    }
    for (size_t i = 0; parts && i < count; i++) pennon_write_part_close(parts[i]);
    call_end(&call);
}

static void delete_where(JNIEnv *env, jclass owner, jobject handle, jlong filter) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    pennon_change_options options = PENNON_CHANGE_OPTIONS_INIT;
    options.filter_expr = pointer_to(filter);
    pennon_dataset *dataset = call_object(&call, handle);
    (void)CALL(&call, pennon_dataset_delete, dataset, NULL, &options, NULL);
    call_end(&call);
}

static void delete_addresses(JNIEnv *env, jclass owner, jobject handle, jlongArray given) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    const jsize count = (*env)->GetArrayLength(env, given);
    void *addresses = call_allocate(&call, (size_t)count, sizeof(jlong));
    if (addresses) (*env)->GetLongArrayRegion(env, given, 0, count, addresses);
    pennon_dataset *dataset = call_object(&call, handle);
    (void)CALL(&call, pennon_dataset_delete_addresses, dataset, addresses, (size_t)count, NULL,
               NULL);
    call_end(&call);
}

/* In the order of NativeWrites.CatalogChange. */
typedef pennon_status (*catalog_change)(pennon_catalog *, const char *const *, uint64_t, int,
                                        pennon_error *);
static const catalog_change CATALOG_CHANGES[] = {
    pennon_catalog_create_namespace, pennon_catalog_drop_namespace, pennon_catalog_drop_table};

static void change_catalog(JNIEnv *env, jclass owner, jobject handle, jint change,
                           jobjectArray levels) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    uint64_t count;
    const char **names = call_texts(&call, levels, &count);
    pennon_catalog *catalog = call_object(&call, handle);
    (void)CALL(&call, CATALOG_CHANGES[change], catalog, names, count, false);
    call_end(&call);
}

static const JNINativeMethod METHODS[] = {
    {"beginJob", "(" TEXT HANDLE TEXTS TEXTS "I" TEXT TEXT TEXT "Z" TEXT "ZJJ)J", begin_job},
    {"closeJob", "(J)V", close_job},
    {"jobSchema", "(" HANDLE ")" TEXT, job_schema},
    {"writeJob", "(" HANDLE ")" TEXT, write_job},
    {"readJob", "(" TEXT ")J", read_job},
    {"openPart", "(" HANDLE TEXT HANDLE TEXTS ")J", open_part},
    {"appendBatch", "(" HANDLE "J)V", append_batch},
    {"finishPart", "(" HANDLE ")" TEXT, finish_part},
    {"closePart", "(J)V", close_part},
    {"endJob", "(" HANDLE TEXTS "Z)V", end_job},
    {"deleteWhere", "(" HANDLE "J)V", delete_where},
    {"deleteAddresses", "(" HANDLE "[J)V", delete_addresses},
    {"changeCatalog", "(" HANDLE "I" TEXTS ")V", change_catalog},
};
const method_list write_methods = METHOD_LIST(METHODS);
