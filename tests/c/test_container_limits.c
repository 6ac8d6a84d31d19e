/* The limits of control groups, from files laid out as the kernel shows them. */
#include "base/limits.h"
#include "scratch.h"

static void write_text(const char *name, const char *text) {
    write_scratch(name, pn_bytes_of(text));
}

static void expect_limits(const char *root, uint64_t cores, uint64_t memory) {
    const pn_limits limits = pn_limits_of_groups(in_scratch(root).text);
    assert_int_equal(limits.cores, cores);
    assert_int_equal(limits.memory, memory);
}

TEST(the_tightest_group_of_version_2_counts) {
    write_text("two/proc/self/cgroup", "0::/pods/one\n");
    write_text("two/sys/fs/cgroup/pods/one/memory.max", "max\n");
    write_text("two/sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    expect_limits("two", SIZE_MAX, UINT64_MAX);
    write_text("two/sys/fs/cgroup/pods/one/cpu.max", "250000 100000\n");
    write_text("two/sys/fs/cgroup/pods/memory.max", "2000000\n");
    expect_limits("two", 3, 2000000);
    write_text("two/sys/fs/cgroup/memory.high", "1000000\n");
    write_text("two/sys/fs/cgroup/cpu.max", "10000 100000\n");
    expect_limits("two", 1, 1000000);
}

TEST(a_container_has_its_group_of_version_1_at_the_top) {
    write_text("one/proc/self/cgroup",
               "5:pids:/docker/a\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n");
    write_text("one/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    write_text("one/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_text("one/sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
    expect_limits("one", SIZE_MAX, 512 << 20);
    write_text("one/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    expect_limits("one", 2, 512 << 20);
}

TEST(missing_and_malformed_files_limit_nothing) {
    expect_limits("none", SIZE_MAX, UINT64_MAX);
    write_text("odd/proc/self/cgroup", "\n:\n0::\n0::/\n0::a");
    write_text("odd/sys/fs/cgroup/cpu.max", "5");
    write_text("odd/sys/fs/cgroup/memory.max", "");
    expect_limits("odd", SIZE_MAX, UINT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_group_of_version_2_counts),
        cmocka_unit_test(a_container_has_its_group_of_version_1_at_the_top),
        cmocka_unit_test(missing_and_malformed_files_limit_nothing),
    };
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
