#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct scratch {
    struct scratch *next;
    max_align_t data[];
} scratch;

static jclass native_class, exception_class;
static jmethodID is_interrupted, exception_constructor;
static jfieldID handle_address;

/* Weakly, or the class loader could never be collected. */
static jclass keep_class(JNIEnv *env, jclass found) {
    return found ? (*env)->NewWeakGlobalRef(env, found) : NULL;
}

bool call_prepare(JNIEnv *env, jclass owner) {
    native_class = keep_class(env, owner);
    if (native_class)
        is_interrupted = (*env)->GetStaticMethodID(env, owner, "isInterrupted", "()Z");
    jclass handle = is_interrupted ? (*env)->FindClass(env, "org/pennon/spark/Handle") : NULL;
    if (handle) handle_address = (*env)->GetFieldID(env, handle, "address", "J");
    if (handle_address)
        exception_class =
            keep_class(env, (*env)->FindClass(env, "org/pennon/spark/PennonException"));
    if (exception_class)
        exception_constructor =
            (*env)->GetMethodID(env, exception_class, "<init>", "(" TEXT TEXT TEXT ")V");
    return exception_constructor != NULL;
}

static int check_interrupt(void *user) {
    JNIEnv *env = user;
    if ((*env)->ExceptionCheck(env)) return 1;
    jboolean answer = (*env)->CallStaticBooleanMethod(env, native_class, is_interrupted);
    return (*env)->ExceptionCheck(env) || answer;
}

void call_begin(jni_call *call, JNIEnv *env) {
    call->env = env;
    call->scratch = NULL;
    call->error.status = PENNON_OK;
    pennon_set_interrupt_check(check_interrupt, env);
}

static jbyteArray new_bytes(JNIEnv *env, const void *bytes, size_t size) {
    jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
    if (array) (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, bytes);
    return array;
}

static void throw_error(JNIEnv *env, const pennon_error *error) {
    const char *texts[] = {
        pennon_status_name(error->status),
        error->status == PENNON_UNSUPPORTED ? pennon_reason_name(error->reason) : "",
        error->message,
    };
    jvalue arguments[3];
    for (size_t i = 0; i < 3; i++) {
        arguments[i].l = new_bytes(env, texts[i], strlen(texts[i]));
        if (!arguments[i].l) return;
    }
    jobject exception = (*env)->NewObjectA(env, exception_class, exception_constructor, arguments);
    if (exception) (*env)->Throw(env, exception);
}

void call_end(jni_call *call) {
    pennon_set_interrupt_check(NULL, NULL);
    while (call->scratch) {
        scratch *block = call->scratch;
        call->scratch = block->next;
        free(block);
    }
    if (!call_is_ok(call) && !(*call->env)->ExceptionCheck(call->env))
        throw_error(call->env, &call->error);
}

void call_fail(jni_call *call, pennon_status status, const char *message) {
    if (!call_is_ok(call)) return;
    call->error.status = status;
    snprintf(call->error.message, sizeof call->error.message, "%s", message);
}

void *call_allocate(jni_call *call, size_t count, size_t size) {
    if (!call_is_ok(call)) return NULL;
    scratch *block = calloc(1, sizeof *block + count * size); /* counts are Java's, of 31 bits */
    if (!block) {
        call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    block->next = call->scratch;
    call->scratch = block;
    return block->data;
}

static size_t length_of(jni_call *call, jarray array) {
    return array && call_is_ok(call) ? (size_t)(*call->env)->GetArrayLength(call->env, array) : 0;
}

const char *call_bytes(jni_call *call, jbyteArray bytes, size_t *size) {
    *size = length_of(call, bytes);
    jbyte *copy = bytes ? call_allocate(call, *size + 1, 1) : NULL;
    if (copy) (*call->env)->GetByteArrayRegion(call->env, bytes, 0, (jsize)*size, copy);
    return (const char *)copy;
}

const char *call_text(jni_call *call, jbyteArray bytes) {
    size_t size;
    const char *text = call_bytes(call, bytes, &size);
    if (text && strlen(text) != size)
        call_fail(call, PENNON_INVALID_ARGUMENT, "a name, a path or an option holds a NUL");
    return text;
}

const char **call_texts(jni_call *call, jobjectArray texts, uint64_t *count) {
    JNIEnv *env = call->env;
    *count = length_of(call, texts);
    const char **copies = texts ? call_allocate(call, *count, sizeof *copies) : NULL;
    for (size_t i = 0; copies && i < *count; i++) {
        jbyteArray text = (*env)->GetObjectArrayElement(env, texts, (jsize)i);
        copies[i] = call_text(call, text);
        (*env)->DeleteLocalRef(env, text);
    }
    return copies;
}

const pennon_option *call_options(jni_call *call, jobjectArray texts, uint64_t *count) {
    const char **flat = call_texts(call, texts, count);
    *count /= 2;
    pennon_option *options = flat ? call_allocate(call, *count, sizeof *options) : NULL;
    for (size_t i = 0; options && i < *count; i++)
        options[i] = (pennon_option){flat[2 * i], flat[2 * i + 1]};
    return options;
}

void *call_object(jni_call *call, jobject handle) {
    if (!handle || !call_is_ok(call)) return NULL;
    void *object = pointer_to((*call->env)->GetLongField(call->env, handle, handle_address));
    if (!object) call_fail(call, PENNON_INVALID_ARGUMENT, "a closed handle was used");
    return object;
}

jbyteArray call_new_bytes(jni_call *call, const void *bytes, size_t size) {
    if (size > INT32_MAX) call_fail(call, PENNON_OUT_OF_MEMORY, "a text is too long for Java");
    jbyteArray array = call_is_ok(call) ? new_bytes(call->env, bytes, size) : NULL;
    if (!array) call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
    return array;
}

jbyteArray call_new_text(jni_call *call, const char *text) {
    return text ? call_new_bytes(call, text, strlen(text)) : NULL;
}

jlongArray call_new_longs(jni_call *call, const jlong *numbers, size_t count) {
    if (!call_is_ok(call)) return NULL;
    JNIEnv *env = call->env;
    jlongArray array = (*env)->NewLongArray(env, (jsize)count);
    if (array) (*env)->SetLongArrayRegion(env, array, 0, (jsize)count, numbers);
    if (!array) call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
    return array;
}

void call_schema(jni_call *call, jbyteArray json, struct ArrowSchema *out) {
    size_t size;
    const char *text = call_bytes(call, json, &size);
    if (!CALL(call, pennon_schema_from_json, text, size, out)) out->release = NULL;
}

jbyteArray call_end_with_json(jni_call *call, char *json) {
    jbyteArray text = call_new_text(call, json);
    pennon_free(json);
    call_end(call);
    return text;
}
