#include "base/limits.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* The first numbers of a file. "max" and -1, which stand for no limit, give 0. */
static void read_numbers(const char *folder, const char *name, uint64_t *out, size_t count) {
    char path[PATH_MAX], line[128] = "";
    FILE *file =
        snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
    if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
    if (file) (void)fclose(file);
    char *rest = line;
    for (size_t i = 0; i < count; i++) out[i] = line[0] == '-' ? 0 : strtoull(rest, &rest, 10);
}

static void lower_memory(pn_limits *limits, const char *folder, const char *name) {
    uint64_t bytes;
    read_numbers(folder, name, &bytes, 1);
    if (bytes) limits->memory = pn_min(limits->memory, bytes);
}

static void lower_cores(pn_limits *limits, uint64_t quota, uint64_t period) {
    if (quota && period) limits->cores = pn_min(limits->cores, pn_div_up(quota, period));
}

static void read_group(pn_limits *limits, const char *folder, bool is_version_2) {
    uint64_t cpu[2];
    if (is_version_2) {
        lower_memory(limits, folder, "memory.max");
        lower_memory(limits, folder, "memory.high");
        read_numbers(folder, "cpu.max", cpu, 2);
    } else {
        lower_memory(limits, folder, "memory.limit_in_bytes");
        read_numbers(folder, "cpu.cfs_quota_us", &cpu[0], 1);
        read_numbers(folder, "cpu.cfs_period_us", &cpu[1], 1);
    }
    lower_cores(limits, cpu[0], cpu[1]);
}

/* A line is ID:CONTROLLERS:PATH, without controllers in version 2. A group is bound by those above
 * it, and a container may have its own mounted at the top whatever PATH says. */
static void read_hierarchy(pn_limits *limits, const char *root, char *line) {
    char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group) return;
    *group++ = '\0';
    if (*controllers && !strstr(controllers, "memory") && !strstr(controllers, "cpu")) return;
    group[strcspn(group, "\n")] = '\0';
    for (char *last = group; last;) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, group) <
            PATH_MAX)
            read_group(limits, folder, !*controllers);
        last = strrchr(group, '/');
        if (last) *last = '\0';
        if (last == group && !group[1]) last = NULL;
    }
}

pn_limits pn_limits_of_groups(const char *root) {
    pn_limits limits = {SIZE_MAX, UINT64_MAX};
    char line[PATH_MAX];
    (void)snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file) return limits;
    while (fgets(line, sizeof line, file)) read_hierarchy(&limits, root, line);
    (void)fclose(file);
    return limits;
}

static size_t allowed_cores(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (size_t)CPU_COUNT(&allowed);
#endif
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 0 ? (size_t)cores : 1;
}

static uint64_t spare_address_space(uint64_t page_size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return UINT64_MAX;
    uint64_t pages;
    read_numbers("/proc/self", "statm", &pages, 1);
    return limit.rlim_cur - pn_min(limit.rlim_cur, pages * page_size);
}

pn_limits pn_limits_find(void) {
    const uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    const pn_limits groups = pn_limits_of_groups("");
    const uint64_t installed = pn_times((uint64_t)sysconf(_SC_PHYS_PAGES), page_size);
    return (pn_limits){pn_min(groups.cores, allowed_cores()),
                       pn_min(pn_min(groups.memory, installed), spare_address_space(page_size))};
}
