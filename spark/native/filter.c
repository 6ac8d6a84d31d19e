/* The nodes of a filter's tree, one call each. */
#include <string.h>

#include "call.h"

/* In the order of Expr.Kind. */
typedef enum literal_kind {
    NULL_LITERAL,
    BOOLEAN,
    SIGNED,
    DOUBLE,
    DECIMAL,
    STRING,
    BINARY,
    DATE,
    INSTANT,
    LOCAL_TIMESTAMP,
    DURATION
} literal_kind;

static pennon_status make_literal(literal_kind kind, int64_t number, const char *bytes, size_t size,
                                  pennon_expr **out, pennon_error *error) {
    double real;
    memcpy(&real, &number, sizeof real);
    switch (kind) {
    case BOOLEAN: return pennon_expr_bool(number != 0, out, error);
    case SIGNED: return pennon_expr_int(number, out, error);
    case DOUBLE: return pennon_expr_double(real, out, error);
    case DECIMAL: return pennon_expr_decimal(bytes, out, error);
    case STRING: return pennon_expr_string(bytes, size, out, error);
    case BINARY: return pennon_expr_binary(bytes, size, out, error);
    case DATE: return pennon_expr_date((int32_t)number, out, error);
    case INSTANT:
    case LOCAL_TIMESTAMP:
        return pennon_expr_timestamp(number, PENNON_MICROSECONDS, kind == INSTANT, out, error);
    case DURATION: return pennon_expr_duration(number, PENNON_MICROSECONDS, out, error);
    case NULL_LITERAL: break;
    }
    return pennon_expr_null(out, error);
}

static jlong new_literal(JNIEnv *env, jclass owner, jint kind, jlong number, jbyteArray bytes) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    size_t size;
    const char *copy = call_bytes(&call, bytes, &size);
    pennon_expr *expr = NULL;
    (void)CALL(&call, make_literal, (literal_kind)kind, number, copy, size, &expr);
    call_end(&call);
    return address_of(expr);
}

static jlong new_column(JNIEnv *env, jclass owner, jobjectArray path) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    uint64_t count;
    const char **names = call_texts(&call, path, &count);
    pennon_expr *expr = NULL;
    (void)CALL(&call, pennon_expr_column, names, count, &expr);
    call_end(&call);
    return address_of(expr);
}

static jlong new_call(JNIEnv *env, jclass owner, jbyteArray name, jlongArray arguments) {
    (void)owner;
    jni_call call;
    call_begin(&call, env);
    jsize count = (*env)->GetArrayLength(env, arguments);
    const pennon_expr **operands = call_allocate(&call, (size_t)count, sizeof *operands);
    for (jsize i = 0; operands && i < count; i++) {
        jlong address;
        (*env)->GetLongArrayRegion(env, arguments, i, 1, &address);
        operands[i] = pointer_to(address);
    }
    const char *function = call_text(&call, name);
    pennon_expr *expr = NULL;
    (void)CALL(&call, pennon_expr_call, function, operands, (size_t)count, &expr);
    call_end(&call);
    return address_of(expr);
}

static void close_expr(JNIEnv *env, jclass owner, jlong expr) {
    (void)env, (void)owner;
    pennon_expr_close(pointer_to(expr));
}

static const JNINativeMethod METHODS[] = {
    {"newLiteral", "(IJ[B)J", new_literal},
    {"newColumn", "(" TEXTS ")J", new_column},
    {"newCall", "(" TEXT "[J)J", new_call},
    {"closeExpr", "(J)V", close_expr},
};
const method_list filter_methods = METHOD_LIST(METHODS);
