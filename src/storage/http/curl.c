#include "storage/http/curl.h"

#include <pthread.h>

#include "storage/http/dynamic.h"

enum { MOST_IDLE = 160 };

pn_curl_functions pn_curl;

static struct {
    bool is_loaded;
    __typeof__(curl_global_init) *global_init;
    __typeof__(curl_easy_init) *init;
    __typeof__(curl_easy_reset) *reset;
    __typeof__(curl_easy_cleanup) *cleanup;
} library;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CURL *idle[MOST_IDLE];
static size_t idle_count;

static void before_fork(void) { pthread_mutex_lock(&lock); }

void pn_network_unlock(void) { pthread_mutex_unlock(&lock); }

/* The connections are the parent's. Even closing one would write to it, so they are abandoned. */
static void after_fork_in_child(void) {
    idle_count = 0;
    pn_network_unlock();
}

static void watch_forks(void) {
    pthread_atfork(before_fork, pn_network_unlock, after_fork_in_child);
}

void pn_network_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
}

static void load(void) {
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib",
                                        NULL};
    const pn_symbol symbols[] = {
        {"curl_global_init", &library.global_init}, {"curl_easy_init", &library.init},
        {"curl_easy_reset", &library.reset},        {"curl_easy_cleanup", &library.cleanup},
        {"curl_easy_setopt", &pn_curl.setopt},      {"curl_easy_getinfo", &pn_curl.getinfo},
        {"curl_easy_perform", &pn_curl.perform},    {"curl_easy_strerror", &pn_curl.strerror},
    };
    library.is_loaded = pn_load_library(files, symbols, PN_COUNT(symbols)) &&
                        library.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

pennon_status pn_curl_take(CURL **handle, pennon_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!library.is_loaded)
        return pn_unsupported(error, PENNON_REASON_STORAGE_SCHEME,
                              "remote storage needs libcurl.so.4, which could not be "
                              "loaded; on Debian, install libcurl4");
    pn_network_lock();
    *handle = idle_count ? idle[--idle_count] : NULL;
    pn_network_unlock();
    if (!*handle) *handle = library.init();
    return *handle ? PENNON_OK : pn_out_of_memory(error);
}

void pn_curl_give_back(CURL *handle) {
    library.reset(handle);
    pn_network_lock();
    bool is_kept = idle_count < MOST_IDLE;
    if (is_kept) idle[idle_count++] = handle;
    pn_network_unlock();
    if (!is_kept) library.cleanup(handle);
}
