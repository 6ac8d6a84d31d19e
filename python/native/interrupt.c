/* Ctrl-C during a read.
 *
 * Python runs signal handlers between bytecodes, and a long read executes none. So the read's poll
 * runs them, and cancels the read if one raises. The reader may be another library, as in
 * pa.table(query), which knows only that its stream failed and raises an error of its own. The
 * handler's exception is therefore kept here, and raised once, by whichever comes first:
 *
 *   - one of our own calls reports the failure;
 *   - the reader releases the stream while raising its own error, which ours then replaces;
 *   - the interpreter reaches its next bytecode.
 *
 * Ending the stream without an error would be simpler, but a reader that writes what it reads would
 * then commit half a result. */
#include "native.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only the main thread touches it. */
static struct { PyObject *type, *value, *traceback; } kept;

/* Handlers run on this thread alone. Others must not even ask for the GIL: whoever waits for their
 * batches may be holding it. */
bool py_on_main_thread(void) {
#ifdef __APPLE__
    return pthread_main_np() != 0;
#else
    return syscall(SYS_gettid) == getpid();
#endif
}

bool py_raise_interruption(void) {
    if (!py_on_main_thread() || !kept.type) return false;
    PyErr_Restore(kept.type, kept.value, kept.traceback);
    memset(&kept, 0, sizeof kept);
    return true;
}

static int raise_between_bytecodes(void *unused) {
    (void)unused;
    return py_raise_interruption() ? -1 : 0;
}

int py_check_signals(void *user) {
    (void)user;
    if (!py_on_main_thread() || !Py_IsInitialized()) return 0;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (!kept.type && PyErr_CheckSignals() < 0) {
        PyErr_Fetch(&kept.type, &kept.value, &kept.traceback);
        (void)Py_AddPendingCall(raise_between_bytecodes, NULL);
    }
    PyGILState_Release(gil);
    return kept.type != NULL;
}

int py_poll_signals(void *user, const pennon_counters *counters) {
    (void)counters;
    return py_check_signals(user);
}

void py_prefer_interruption(void) {
    if (!py_on_main_thread() || !kept.type || !Py_IsInitialized()) return;
    PyGILState_STATE gil = PyGILState_Ensure();
    /* A debug build of Python aborts if a deallocator, which our caller may be, does this. */
    bool debug_build = PySys_GetObject("gettotalrefcount") != NULL;
    if (PyErr_Occurred() && !debug_build) py_raise_interruption();
    PyGILState_Release(gil);
}
