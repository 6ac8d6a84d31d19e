/* The library's one entry point, and the context that all its reads share. */
#include <stdatomic.h>
#include <stdlib.h>

#include "call.h"

static pennon_context *context;
static atomic_size_t allocated_bytes;

pennon_context *shared_context(void) { return context; }

static void *allocate(void *user, size_t size) {
    (void)user;
    void *block;
    if (posix_memalign(&block, 64, size) != 0) return NULL;
    allocated_bytes += size;
    return block;
}

static void release(void *user, void *block, size_t size) {
    (void)user;
    allocated_bytes -= size;
    free(block);
}

static void start(JNIEnv *env, jclass owner, jlong memory_bytes, jlong cache_bytes,
                  jbyteArray disk_cache, jlong disk_cache_bytes) {
    (void)owner;
    static const pennon_allocator allocator = {allocate, release, NULL};
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    options.memory_bytes = (uint64_t)memory_bytes;
    options.cache_bytes = (uint64_t)cache_bytes;
    options.allocator = &allocator;
    jni_call call;
    call_begin(&call, env);
    options.disk_cache = call_text(&call, disk_cache);
    options.disk_cache_bytes = (uint64_t)disk_cache_bytes;
    (void)CALL(&call, pennon_context_create, &options, &context);
    call_end(&call);
}

static jlong trim(JNIEnv *env, jclass owner) {
    (void)env, (void)owner;
    pennon_context_trim(context);
    return (jlong)allocated_bytes;
}

/* Not on loading: to find that class would wait for a thread that may be waiting for Native. */
static void bind_writes(JNIEnv *env, jclass owner, jclass writes) {
    (void)owner;
    (void)(*env)->RegisterNatives(env, writes, write_methods.methods, write_methods.count);
}

static const JNINativeMethod METHODS[] = {
    {"bindWrites", "(Ljava/lang/Class;)V", bind_writes},
    {"start", "(JJ[BJ)V", start},
    {"trim", "()J", trim},
};
const method_list context_methods = METHOD_LIST(METHODS);

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    (void)reserved;
    const method_list lists[] = {context_methods, table_methods, filter_methods, plan_methods,
                                 stream_methods};
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8) != JNI_OK) return JNI_ERR;
    jclass owner = (*env)->FindClass(env, "org/pennon/spark/Native");
    if (!owner || !call_prepare(env, owner)) return JNI_ERR;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        if ((*env)->RegisterNatives(env, owner, lists[i].methods, lists[i].count) != JNI_OK)
            return JNI_ERR;
    }
    return JNI_VERSION_1_8;
}
