#include "outputs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int write_bytes(void *file, const void *bytes, size_t size) {
    return size == 0 || fwrite(bytes, 1, size, file) == size ? 0 : ENOMEM;
}

static void write_batches(jni_call *call, pennon_stream *stream, FILE *file) {
    struct ArrowSchema schema;
    if (!CALL(call, pennon_stream_schema, stream, &schema)) return;
    pennon_ipc_writer *writer = NULL;
    (void)CALL(call, pennon_ipc_writer_open, &schema, write_bytes, file, &writer);
    struct ArrowArray batch;
    while (CALL(call, pennon_stream_next, stream, &batch) && batch.release) {
        (void)CALL(call, pennon_ipc_writer_write, writer, &batch);
        batch.release(&batch);
    }
    (void)CALL(call, pennon_ipc_writer_finish, writer);
    pennon_ipc_writer_close(writer);
    schema.release(&schema);
}

jbyteArray output_write(jni_call *call, pennon_stream *stream) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);
    if (file) write_batches(call, stream, file);
    if (!file || fclose(file) != 0) call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
    jbyteArray array = call_new_bytes(call, bytes, size);
    free(bytes);
    return array;
}

/* The bytes go with the stream, which Comet may release after the task's own handle is closed. */
typedef struct output {
    struct ArrowArrayStream batches;
    size_t size, position;
    jbyte bytes[];
} output;

static int read_bytes(void *user, void *into, size_t size, size_t *got) {
    output *self = user;
    const size_t left = self->size - self->position;
    *got = size < left ? size : left;
    if (*got) memcpy(into, self->bytes + self->position, *got);
    self->position += *got;
    return 0;
}

static struct ArrowArrayStream *batches_of(struct ArrowArrayStream *stream) {
    return &((output *)stream->private_data)->batches;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    return batches_of(stream)->get_schema(batches_of(stream), out);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    return batches_of(stream)->get_next(batches_of(stream), out);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return batches_of(stream)->get_last_error(batches_of(stream));
}

static void release(struct ArrowArrayStream *stream) {
    batches_of(stream)->release(batches_of(stream));
    free(stream->private_data);
    stream->release = NULL;
}

void output_read(jni_call *call, jbyteArray bytes, struct ArrowArrayStream *out) {
    JNIEnv *env = call->env;
    const jsize size = (*env)->GetArrayLength(env, bytes);
    output *self = calloc(1, sizeof *self + (size_t)size);
    if (!self) {
        call_fail(call, PENNON_OUT_OF_MEMORY, "out of memory");
        return;
    }
    self->size = (size_t)size;
    (*env)->GetByteArrayRegion(env, bytes, 0, size, self->bytes);
    if (CALL(call, pennon_ipc_read, read_bytes, self, &self->batches)) {
        *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    } else {
        free(self);
    }
}
