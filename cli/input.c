#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interrupt.h"
#include "parse/file.h"

enum { WAIT_MS = 100, PIPE_SIZE = 1 << 20 };

/* Any thread may get a signal, so a wait for the pipe looks up now and then. */
static int read_some(const input *self, void *into, size_t size, size_t *got) {
    for (;;) {
        if (interrupt_is_pending()) return ECANCELED;
        if (poll(&(struct pollfd){.fd = self->descriptor, .events = POLLIN}, 1, WAIT_MS) <= 0)
            continue;
        const ssize_t count = read(self->descriptor, into, size);
        *got = count > 0 ? (size_t)count : 0;
        if (count >= 0) return 0;
        if (errno != EINTR && errno != EAGAIN) return errno;
    }
}

static int read_stream(void *user, void *into, size_t size, size_t *got) {
    input *self = user;
    int code = 0;
    if (self->bytes_read < self->start_size) {
        *got = smaller(size, self->start_size - self->bytes_read);
        memcpy(into, self->start + self->bytes_read, *got);
    } else {
        code = read_some(self, into, size, got);
    }
    if (code == 0) self->bytes_read += *got;
    return code;
}

static int read_at(void *user, uint64_t offset, void *into, size_t size, size_t *got) {
    input *self = user;
    const ssize_t count = pread(self->descriptor, into, size, (off_t)offset);
    if (count < 0) return errno;
    self->bytes_read += *got = (size_t)count;
    return 0;
}

static size_t read_or_fail(const input *self, void *into, size_t size) {
    size_t got = 0;
    const int code = read_some(self, into, size, &got);
    if (code == EISDIR)
        wrong_call("%s is a directory; to copy a table: pennon scan TABLE --format arrow | "
                   "pennon write COPY --from -",
                   self->label);
    if (code) fail(EXIT_FAILED, "cannot read %s: %s", self->label, strerror(code));
    return got;
}

static bool starts_with(const input *self, const char *magic) {
    return span_starts_with((span){self->start, self->start_size}, magic);
}

static void read_start(input *self) {
    for (size_t got = 1; got && self->start_size < sizeof self->start; self->start_size += got)
        got = read_or_fail(self, self->start + self->start_size,
                           sizeof self->start - self->start_size);
    if (self->start_size == 0)
        fail(EXIT_FAILED, "%s is empty, as when its writer has failed", self->label);
    self->is_file_format = starts_with(self, PENNON_IPC_FILE_MAGIC);
    if (self->is_file_format || starts_with(self, "\xff")) return;
    fail(EXIT_FAILED, "%s is %s; %s", self->label,
         starts_with(self, "PAR1") ? "Parquet, not Arrow IPC" : "not Arrow IPC",
         "convert it with pyarrow, Polars or DuckDB, or have 'pennon scan' print --format arrow");
}

static _Noreturn void cannot_keep(const input *self, const char *folder) {
    fail(EXIT_FAILED, "cannot keep %s in %s: %s; set TMPDIR, or pipe the stream format instead",
         self->label, folder, strerror(errno));
}

/* The file format is read from its end, so one that comes through a pipe is kept on disk first. */
static void copy_to_disk(input *self) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !folder[0]) folder = "/var/tmp";
    text path = {0};
    put_format(&path, "%s/pennon-XXXXXX%c", folder, '\0');
    const int copy = mkstemp(path.data);
    if (copy < 0) cannot_keep(self, folder);
    (void)unlink(path.data);
    text_release(&path);

    char *bytes = memcpy(allocate(PIPE_SIZE, 1), self->start, self->start_size);
    self->size = 0;
    for (size_t got = self->start_size; got; got = read_or_fail(self, bytes, PIPE_SIZE)) {
        for (size_t done = 0; done < got;) {
            const ssize_t count = write(copy, bytes + done, got - done);
            if (count < 0) cannot_keep(self, folder);
            done += (size_t)count;
        }
        self->size += got;
    }
    free(bytes);
    self->descriptor = copy;
}

static int stop(input *self, int code, const char *message) {
    (void)snprintf(self->failure, sizeof self->failure, "%s", message ? message : strerror(code));
    self->exit_status = code == ENOSYS ? EXIT_UNSUPPORTED : EXIT_FAILED;
    return code;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    input *self = stream->private_data;
    const int code = self->batches.get_schema(&self->batches, out);
    return code ? stop(self, code, self->batches.get_last_error(&self->batches)) : 0;
}

/* Whatever follows the end, as when two streams were joined with cat, would be lost. */
static int check_end(input *self) {
    char byte;
    size_t got = 0;
    const int code = self->is_file_format ? 0 : read_some(self, &byte, 1, &got);
    if (code) return stop(self, code, NULL);
    return got ? stop(self, EIO, "more follows the end of the Arrow stream; write one at a time")
               : 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    input *self = stream->private_data;
    const int code = self->batches.get_next(&self->batches, out);
    if (code) return stop(self, code, self->batches.get_last_error(&self->batches));
    return out->release ? 0 : check_end(self);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return ((const input *)stream->private_data)->failure;
}

static void release(struct ArrowArrayStream *stream) {
    input *self = stream->private_data;
    self->batches.release(&self->batches);
    (void)close(self->descriptor);
    stream->release = NULL;
}

struct ArrowArrayStream input_open(input *self, const char *path) {
    *self = (input){.label = file_label(path), .descriptor = open_input(path)};
    if (isatty(self->descriptor))
        wrong_call("%s is a terminal; pipe Arrow data in, or name a file", self->label);
    struct stat facts;
    if (fstat(self->descriptor, &facts) == 0 && S_ISREG(facts.st_mode) &&
        lseek(self->descriptor, 0, SEEK_CUR) == 0)
        self->size = (uint64_t)facts.st_size;
    (void)fcntl(self->descriptor, F_SETPIPE_SZ, PIPE_SIZE);
    read_start(self);
    if (self->is_file_format && self->size == 0) copy_to_disk(self);

    pennon_error error;
    const pennon_status status =
        self->is_file_format
            ? pennon_ipc_read_file(read_at, self, self->size, &self->batches, &error)
            : pennon_ipc_read(read_stream, self, &self->batches, &error);
    if (status != PENNON_OK)
        fail(status == PENNON_UNSUPPORTED ? EXIT_UNSUPPORTED : EXIT_FAILED, "%s: %s", self->label,
             error.message);
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
}

double input_share(const input *self) {
    return self->size ? (double)smaller(self->bytes_read, self->size) / (double)self->size : 0;
}

void input_require_sound(const input *self) {
    if (self->failure[0])
        fail(self->exit_status, "%s: %s; nothing was committed", self->label, self->failure);
}
