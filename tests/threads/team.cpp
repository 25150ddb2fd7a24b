#include <lamina/framework/core/control_groups.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/team.h>
#include <lamina/framework/training/trainer.h>
#include <lamina/framework/workspace/predictor.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/optimizers/optimizers.h>

#include "support/catch.h"
#include "support/temporary_folder.h"

#include <omp.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <future>
#include <latch>
#include <set>
#include <thread>

namespace lamina::test {
namespace {

template <class Action>
auto in_new_thread(const Action& action) {
    return std::async(std::launch::async, action).get();
}

/// Calls `action(part)` in as many threads at once.
template <class Action>
void in_each_of(int threads, const Action& action) {
    const ThreadCount count(threads);
    std::latch all(threads);
    parallel_for(threads, max_elements, [&](Index part, Index /*end*/) {
        all.arrive_and_wait();
        action(part);
    });
}

[[maybe_unused]] bool is_rounded_to_zero(float tiny) {
    const volatile float half = 0.5;
    return tiny * half == 0;
}

}  // namespace

TEST_CASE("Loops do each item once, whether the helpers are waiting or asleep") {
    const int threads = GENERATE(2, 5);
    std::vector<int> visits(23);
    std::vector<int> expected(23);
    in_new_thread([&] {
        const ThreadCount count(threads);
        for (Index round = 0; round < 2000; ++round) {
            const Index items = round % 24;
            parallel_for(items, max_elements, [&](Index begin, Index end) {
                if (round % 101 == 0) std::this_thread::sleep_for(std::chrono::microseconds(100 * begin));
                for (Index i = begin; i < end; ++i) ++visits[i];
            });
            for (Index i = 0; i < items; ++i) ++expected[i];
            if (round % 97 == 0) std::this_thread::sleep_for(std::chrono::microseconds(round / 4));
        }
    });
    CHECK(visits == expected);
}

TEST_CASE("A loop has the threads asked for, and a loop within it has one") {
    std::vector<std::thread::id> threads(3);
    std::vector<int> inner(3);
    in_new_thread([&] {
        in_each_of(3, [&](Index part) {
            threads[part] = std::this_thread::get_id();
            const ThreadCount more(4);
            parallel_for(100, max_elements, [&](Index /*begin*/, Index /*end*/) { ++inner[part]; });
        });
    });
    CHECK(std::set(threads.begin(), threads.end()).size() == 3);
    CHECK(inner == std::vector{1, 1, 1});
}

#ifndef __SANITIZE_THREAD__  // It refuses threads after a fork, and cannot see OpenMP's barriers.
TEST_CASE("A forked process gets helpers of its own") {
    CHECK(in_new_thread([] {
              in_each_of(2, [](Index /*part*/) {});
              const pid_t child = fork();
              if (child == 0) {
                  alarm(60);
                  in_each_of(2, [](Index /*part*/) {});
                  _exit(0);
              }
              int status = -1;
              waitpid(child, &status, 0);
              return status;
          }) == 0);
}

TEST_CASE("After a library's call, loops run on OpenMP's threads") {
    std::vector<int> numbers(2);
    in_new_thread([&] {
        note_openmp_call();
        in_each_of(2, [&](Index part) { numbers[part] = omp_get_thread_num(); });
    });
    CHECK(numbers == std::vector{0, 1});
}

TEST_CASE("Training and predicting leave the host program's OpenMP settings and floating-point mode") {
    const auto settings = [] {
        return std::tuple(omp_get_max_threads(), omp_get_dynamic(), std::fegetround(),
                          is_rounded_to_zero(std::numeric_limits<float>::min()));
    };
    const auto [before, after] = in_new_thread([&] {
        omp_set_num_threads(7);
        omp_set_dynamic(1);
        std::fesetround(FE_TOWARDZERO);
        const auto own = settings();

        Network network({64}, {Dense{.units = 256, .activation = "relu"}, Dense{.units = 2}},
                        {.device = Device::Cpu, .threads = 2});
        const Tensor x = Tensor::random({256, 64}, 1);
        const Tensor y = Tensor::random({256, 2}, 2);
        Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Adam{}, .batch_size = 128, .epochs = 1})
            .fit(Dataset(x, y));
        Predictor(network).predict(x, y);
        return std::pair(own, settings());
    });
    CHECK(before == after);
}
#endif

TEST_CASE("By default there are no more threads than the caller may run on") {
    const auto [by_default, on_request] = in_new_thread([] {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
        return std::pair(Execution{.device = Device::Cpu}.resolved().threads,
                         Execution{.device = Device::Cpu, .threads = 3}.resolved().threads);
    });
    CHECK(by_default == 1);
    CHECK(on_request == 3);
}

TEST_CASE("A container's limits are the least of its group and those above") {
    const TemporaryFolder root;
    const auto write = [&](const std::string& name, std::string_view text) {
        create_directories((root / name).parent_path());
        root.write(name, text);
    };
    const ControlGroups groups(root.path());
    CHECK(groups.processors() == std::numeric_limits<Index>::max());

    SECTION("Version 2") {
        write("proc/self/cgroup", "0::/pods/web\n");
        write("sys/fs/cgroup/cpu.max", "800000 100000\n");
        write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
        write("sys/fs/cgroup/pods/web/cpu.max", "max 100000\n");
        write("sys/fs/cgroup/pods/memory.max", "max\n");
        write("sys/fs/cgroup/pods/web/memory.max", "4096\n");
    }
    SECTION("Version 1, where a container sees its own group as the root") {
        write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/web\n3:memory:/docker/web\n0::/\n");
        write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
        write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
        write("sys/fs/cgroup/cpu/docker/cpu.cfs_quota_us", "-1\n");
        write("sys/fs/cgroup/cpu/docker/cpu.cfs_period_us", "100000\n");
        write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1000\n");
        write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
    }
    CHECK(groups.processors() == 3);
    CHECK(groups.memory_bytes() == 4096);
}

}  // namespace lamina::test
