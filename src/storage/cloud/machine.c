#include "storage/cloud/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cpu.h"
#include "runtime/cancel_scope.h"

enum { MOST_OUTPUT = 1 << 20, POLL_MS = 20 };

typedef struct child {
    const pn_program *program;
    pid_t id;
    int output; /* -1 once it has ended */
    uint64_t started_ns;
} child;

static size_t count_of(const char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

/* Of two with one name, the shell keeps the later. The caller frees the list. */
static const char **environment_of(const pn_program *program) {
    size_t ours = count_of((const char *const *)environ), added = count_of(program->variables);
    const char **all = pn_calloc(ours + added + 1, sizeof *all);
    if (!all) return NULL;
    pn_copy(all, environ, ours * sizeof *all);
    pn_copy(all + ours, program->variables, added * sizeof *all);
    return all;
}

/* A pool's thread blocks every signal, and hosts ignore some; the program inherits neither. */
static int spawn(child *self, int output, const char **environment) {
    const char *arguments[] = {"sh", "-c", self->program->command, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (!code)
        code = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!code)
        code = posix_spawn(&self->id, "/bin/sh", &files, &attributes, (char *const *)arguments,
                           (char *const *)environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return code;
}

static pennon_status start(child *self, pennon_error *error) {
    const char **environment = environment_of(self->program);
    if (!environment) return pn_out_of_memory(error);
    int ends[2], code = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (!code) {
        code = spawn(self, ends[1], environment);
        close(ends[1]);
        self->output = ends[0];
    }
    pn_free(environment);
    return code ? pn_fail(error, PENNON_STORAGE, "it could not be started (error %d)", code)
                : PENNON_OK;
}

static void stop_reading(child *self) {
    if (self->output >= 0) close(self->output);
    self->output = -1;
}

/* Waits a little for output, and tells whether there was some. */
static bool read_some(child *self, int wait_ms, pn_text *output) {
    struct pollfd wanted = {.fd = self->output, .events = POLLIN};
    if (poll(&wanted, 1, self->output < 0 ? wait_ms != 0 : wait_ms) <= 0) return false;
    char bytes[4096];
    ssize_t size = read(self->output, bytes, sizeof bytes);
    if (size > 0) pn_text_add_bytes(output, bytes, (size_t)size);
    if (size == 0 || (size < 0 && errno != EINTR)) stop_reading(self);
    return size > 0;
}

/* Its end counts, not that of its output, which an agent that it has started may hold open. A host
 * that ignores SIGCHLD leaves no status to be had, and then the output alone decides. */
static pennon_status follow(child *self, pn_text *output, pennon_error *error) {
    for (int status = 0;;) {
        if (self->id && waitpid(self->id, &status, WNOHANG) != 0) self->id = 0;
        if (!read_some(self, self->id ? POLL_MS : 0, output) && !self->id) {
            if (status == 0) return PENNON_OK;
            return pn_fail(error, PENNON_STORAGE, "it ended with status %d",
                           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        }
        PN_TRY(pn_cancel_scope_check(error));
        if (output->failed) return pn_out_of_memory(error);
        if (output->size > MOST_OUTPUT) return pn_fail(error, PENNON_STORAGE, "it prints too much");
        if ((pn_clock_ns() - self->started_ns) / 1000000 > self->program->timeout_ms)
            return pn_fail(error, PENNON_STORAGE, "it did not end within %" PRIu64 " ms",
                           self->program->timeout_ms);
    }
}

pennon_status pn_program_run(const pn_program *program, pn_text *output, pennon_error *error) {
    child self = {.program = program, .output = -1, .started_ns = pn_clock_ns()};
    pennon_status status = start(&self, error);
    if (status == PENNON_OK) status = follow(&self, output, error);
    stop_reading(&self);
    if (self.id > 0) {
        kill(self.id, SIGKILL);
        while (waitpid(self.id, NULL, 0) < 0 && errno == EINTR) continue;
    }
    return status;
}

void pn_private_file_replace(const char *path, const char *text) {
    char temporary[PATH_MAX];
    if ((size_t)snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= sizeof temporary)
        return;
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0) return;
    bool is_whole = write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);
    if (close(descriptor) != 0 || !is_whole || rename(temporary, path) != 0) unlink(temporary);
}
