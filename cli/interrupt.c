#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>

#include "fail.h"

static atomic_int pending;

static void note(int signal_number) { pending = signal_number; }

bool interrupt_is_pending(void) { return pending != 0; }

static int check(void *user) {
    (void)user;
    return interrupt_is_pending();
}

void interrupt_defer(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN) continue;
        action.sa_handler = note;
        action.sa_flags = SA_RESETHAND | SA_RESTART;
        (void)sigaction(signals[i], &action, NULL);
    }
    pennon_set_interrupt_check(check, NULL);
}

void interrupt_deliver(void) {
    if (pending) (void)raise(pending);
}
