/* What the native methods of org.pennon.spark.Native share.
 *
 * Text crosses as arrays of UTF-8 bytes, since JNI's own strings mangle NUL and characters beyond
 * the basic plane. An object crosses as its Handle, which the reference keeps from being cleaned up
 * during the call. */
#ifndef PENNON_JNI_CALL_H
#define PENNON_JNI_CALL_H

#include <jni.h>
#include <pennon/pennon.h>

/* One native call. After a failure the helpers do nothing and return zero, so that one check can
 * follow a run of them. */
typedef struct jni_call {
    JNIEnv *env;
    struct scratch *scratch; /* freed by call_end() */
    pennon_error error;
} jni_call;

/* Until call_end(), interrupting the thread or killing its task ends any wait for a server. */
void call_begin(jni_call *call, JNIEnv *env);
/* Throws the failure, if there was one. */
void call_end(jni_call *call);

static inline bool call_is_ok(const jni_call *call) { return call->error.status == PENNON_OK; }

static inline bool call_record(jni_call *call, pennon_status status) {
    call->error.status = status; /* a function that succeeds may have written to the error too */
    return call_is_ok(call);
}

/* Runs a function of the library, unless the call has failed. Its last argument is the error. */
#define CALL(call, function, ...) \
    (call_is_ok(call) && call_record(call, function(__VA_ARGS__, &(call)->error)))

void call_fail(jni_call *call, pennon_status status, const char *message);

/* Zeroed memory that lasts as long as the call. */
void *call_allocate(jni_call *call, size_t count, size_t size);

/* Copies, with a NUL after the bytes. Null gives NULL. */
const char *call_bytes(jni_call *call, jbyteArray bytes, size_t *size);
const char *call_text(jni_call *call, jbyteArray bytes);
const char **call_texts(jni_call *call, jobjectArray texts, uint64_t *count);
/* From keys and values in turn. */
const pennon_option *call_options(jni_call *call, jobjectArray texts, uint64_t *count);

/* From its JSON form. The caller releases it, unless its `release` is NULL. */
void call_schema(jni_call *call, jbyteArray json, struct ArrowSchema *out);

/* What a Handle stands for; NULL for null. */
void *call_object(jni_call *call, jobject handle);

jbyteArray call_new_bytes(jni_call *call, const void *bytes, size_t size);
/* NULL gives null. */
jbyteArray call_new_text(jni_call *call, const char *text);
/* Ends the call, and returns and frees `json`, which may be NULL. */
jbyteArray call_end_with_json(jni_call *call, char *json);
jlongArray call_new_longs(jni_call *call, const jlong *numbers, size_t count);

static inline jlong address_of(const void *pointer) { return (jlong)(intptr_t)pointer; }
static inline void *pointer_to(jlong address) {
    return (void *)(intptr_t)address; /* NOLINT(performance-no-int-to-ptr): Java has no pointers */
}

/* Looks up the Java classes, once. False leaves an exception pending. */
bool call_prepare(JNIEnv *env, jclass owner);

/* Each file's share of the native methods. */
typedef struct method_list {
    const JNINativeMethod *methods;
    jint count;
} method_list;
#define METHOD_LIST(array) \
    { (array), sizeof(array) / sizeof *(array) }
extern const method_list context_methods, table_methods, filter_methods, plan_methods,
    stream_methods;
extern const method_list write_methods; /* those of NativeWrites */

/* Parts of their signatures. */
#define HANDLE "Lorg/pennon/spark/Handle;"
#define TEXT "[B"
#define TEXTS "[[B"

/* The one context of all tables in this library. */
pennon_context *shared_context(void);

#endif
