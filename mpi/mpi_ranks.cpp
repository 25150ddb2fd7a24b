#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/placement.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/core/shared_library.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/mpi/builtins.h>

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>

// Open MPI's handles, such as MPI_SUM, are the addresses of objects in the library. MPICH's are plain numbers.
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, object)                                \
    [] {                                                                    \
        static const auto found = static_cast<type>(library.find(#object)); \
        return found;                                                       \
    }()
#endif

namespace lamina::mpi {
namespace {

constexpr SharedLibrary library{LAMINA_MPI};
LAMINA_IMPORT(library, MPI_Abort);
LAMINA_IMPORT(library, MPI_Allgather);
LAMINA_IMPORT(library, MPI_Allreduce);
LAMINA_IMPORT(library, MPI_Bcast);
LAMINA_IMPORT(library, MPI_Comm_dup);
LAMINA_IMPORT(library, MPI_Comm_rank);
LAMINA_IMPORT(library, MPI_Comm_set_errhandler);
LAMINA_IMPORT(library, MPI_Comm_size);
LAMINA_IMPORT(library, MPI_Error_string);
LAMINA_IMPORT(library, MPI_Finalize);
LAMINA_IMPORT(library, MPI_Finalized);
LAMINA_IMPORT(library, MPI_Iallgather);
LAMINA_IMPORT(library, MPI_Init_thread);
LAMINA_IMPORT(library, MPI_Initialized);
LAMINA_IMPORT(library, MPI_Query_thread);
LAMINA_IMPORT(library, MPI_Test);

void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, ' ');
    int length = 0;
    if (MPI_Error_string(status, text.data(), &length) != MPI_SUCCESS) fail("MPI failed with code {}", status);
    fail("MPI failed: {}", text.substr(0, length));
}

// MPI_Finalize waits for the others, who may be waiting for a rank that failed. Without it, mpirun ends them.
void finalize_after_success(int exit_status, void* /*unused*/) {
    if (int is_finalized = 0; exit_status == 0 && MPI_Finalized(&is_finalized) == MPI_SUCCESS && !is_finalized)
        std::ignore = MPI_Finalize();
}

/// Unless the program has done so itself.
void initialize() {
    int is_initialized = 0;
    int threading = 0;
    check(MPI_Initialized(&is_initialized));
    if (!is_initialized) {
        check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading));
        if (on_exit(finalize_after_success, nullptr) != 0) fail("cannot arrange for MPI to end with the program");
    }
    check(MPI_Query_thread(&threading));
    if (threading < MPI_THREAD_SERIALIZED) fail("Lamina needs MPI to be initialised with MPI_THREAD_SERIALIZED");
}

/// One whose messages never meet the program's own.
MPI_Comm new_communicator() {
    MPI_Comm made{};
    check(MPI_Comm_dup(MPI_COMM_WORLD, &made));
    check(MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN));
    return made;
}

class MpiRanks final : public Ranks {
public:
    MpiRanks() {
        initialize();
        work_ = new_communicator();
        failures_ = new_communicator();
        check(MPI_Comm_rank(work_, &rank_));
        check(MPI_Comm_size(work_, &count_));
        if (count_ != placement().ranks)
            fail("the launcher started {} ranks, but MPI sees {}; use the mpirun that belongs to {}", placement().ranks,
                 count_, library.path);
    }

    [[nodiscard]] int rank() const override { return rank_; }
    [[nodiscard]] int count() const override { return count_; }
    [[nodiscard]] bool are_on_one_machine() const override { return placement().local_ranks == count_; }

    void sum(const TensorView& values) override {
        if (values.device != Device::Cpu || (values.type != DataType::F32 && values.type != DataType::F64))
            fail("ranks add up float32 and float64 on the host, not {} on the {}", to_string(values.type),
                 to_string(values.device));
        const std::scoped_lock lock(calls_);
        check(MPI_Allreduce(MPI_IN_PLACE, values.data, static_cast<int>(values.size()),
                            values.type == DataType::F64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, work_));
    }

protected:
    void broadcast_bytes(std::span<std::byte> bytes) override {
        constexpr size_t most = size_t{1} << 30U;  // MPI counts in ints.
        for (size_t done = 0; done < bytes.size(); done += most)
            check(MPI_Bcast(&bytes[done], static_cast<int>(std::min(most, bytes.size() - done)), MPI_BYTE, 0, work_));
    }

    void gather_bytes(std::span<std::byte> all) override {
        const int each = static_cast<int>(all.size()) / count_;
        check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), each, MPI_BYTE, work_));
    }

    void end_job_unless_all_fail(const char* message) override {
        std::vector<size_t> hashes(count_, std::hash<std::string_view>()(message));
        std::unique_lock lock(calls_);
        if (gather_in_time(hashes, lock) && std::ranges::count(hashes, hashes.front()) == count_) return;
        std::cerr << fmt::format("Error on rank {}: {}\n", rank_, message);
        std::ignore = MPI_Abort(work_, EXIT_FAILURE);
        std::_Exit(EXIT_FAILURE);
    }

private:
    /// Whether all the ranks join in before long.
    bool gather_in_time(std::vector<size_t>& hashes, std::unique_lock<std::mutex>& lock) const {
        constexpr double seconds = 2;
        MPI_Request request{};
        int status = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, hashes.data(), int{sizeof(size_t)}, MPI_BYTE, failures_,
                                    &request);
        int is_done = 0;
        for (const Stopwatch watch; status == MPI_SUCCESS && !is_done && watch.seconds() < seconds;) {
            lock.unlock();
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
            lock.lock();
            status = MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        }
        return status == MPI_SUCCESS && is_done;
    }

    std::mutex calls_;  // An error may come while another thread is in a sum that lags.
    MPI_Comm work_{};
    MPI_Comm failures_{};
    int rank_ = 0;
    int count_ = 0;
};

}  // namespace

void register_ranks() {
    Registry<RanksMaker>::instance().add("MPI", {[]() -> Ranks& {
                                             static MpiRanks ranks;
                                             return ranks;
                                         }});
}

}  // namespace lamina::mpi
