#include "storage/http/dynamic.h"

#include <dlfcn.h>

static bool find_symbols(void *library, const pn_symbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) return false;
        memcpy(symbols[i].address, &function, sizeof function);
    }
    return true;
}

bool pn_load_library(const char *const *files, const pn_symbol *symbols, size_t count) {
    for (; *files; files++) {
        void *library = dlopen(*files, RTLD_LAZY | RTLD_LOCAL);
        if (!library) continue;
        if (find_symbols(library, symbols, count)) return true;
        dlclose(library);
    }
    return false;
}
