#include "print/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "print/progress.h"
#include "text.h"

static struct {
    const char *given;
    char path[PATH_MAX];  /* with a link followed, so that it stays one */
    char draft[PATH_MAX]; /* a name beside that, for the moment before the rename */
    int descriptor;
    mode_t mode;
} file = {.descriptor = -1};

static _Noreturn void cannot_write(int cause) {
    fail(EXIT_FAILED, "cannot write %s: %s", file.given, strerror(cause));
}

static void become_stdout(int descriptor) {
    if (descriptor < 0 || dup2(descriptor, STDOUT_FILENO) < 0) cannot_write(errno);
}

/* Some file systems have no O_TMPFILE. */
static int open_unnamed(const char *folder) {
    int descriptor = open(folder, O_TMPFILE | O_RDWR, 0600);
    if (descriptor >= 0) return descriptor;
    descriptor = open(file.draft, O_CREAT | O_EXCL | O_RDWR, 0600);
    if (descriptor >= 0) (void)unlink(file.draft);
    return descriptor;
}

void output_file_begin(const char *path) {
    if (strcmp(path, "-") == 0) return;
    if (!path[0]) wrong_call("-o needs the name of a file");
    file.given = path;
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        become_stdout(open(path, O_WRONLY));
        return;
    }
    if (exists && (access(path, W_OK) != 0 || !realpath(path, file.path))) cannot_write(errno);
    if (!exists && snprintf(file.path, PATH_MAX, "%s", path) >= PATH_MAX)
        cannot_write(ENAMETOOLONG);
    const mode_t mask = umask(0);
    umask(mask);
    file.mode = exists ? old.st_mode & 0777 : 0666 & ~mask;

    char copy[PATH_MAX];
    const char *folder = dirname(memcpy(copy, file.path, sizeof copy));
    if (snprintf(file.draft, PATH_MAX, "%s/.pennon-%ld-%llx", folder, (long)getpid(),
                 (unsigned long long)(monotonic_seconds() * 1e6)) >= PATH_MAX)
        cannot_write(ENAMETOOLONG);
    file.descriptor = open_unnamed(folder);
    become_stdout(file.descriptor);
}

/* These return false with errno set. */

static bool make_durable(int descriptor) {
    (void)fchmod(descriptor, file.mode); /* not every file system has modes */
    return fsync(descriptor) == 0;
}

static bool copy_to_draft(void) {
    const int copy = open(file.draft, O_CREAT | O_EXCL | O_WRONLY, 0600);
    if (copy < 0) return false;
    off_t at = 0;
    ssize_t sent;
    do sent = sendfile(copy, file.descriptor, &at, 1 << 30);
    while (sent > 0);
    return sent == 0 && make_durable(copy) && close(copy) == 0;
}

static bool name_draft(void) {
    char self[40];
    (void)snprintf(self, sizeof self, "/proc/self/fd/%d", file.descriptor);
    return linkat(AT_FDCWD, self, AT_FDCWD, file.draft, AT_SYMLINK_FOLLOW) == 0 || copy_to_draft();
}

void output_file_publish(void) {
    if (file.descriptor < 0) return;
    if (!make_durable(file.descriptor)) cannot_write(errno);
    sigset_t all; /* from here on, one would leave the draft behind */
    sigfillset(&all);
    (void)sigprocmask(SIG_BLOCK, &all, NULL);
    if (name_draft() && rename(file.draft, file.path) == 0) return;
    const int cause = errno;
    (void)unlink(file.draft);
    cannot_write(cause);
}
