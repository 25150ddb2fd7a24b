#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <exception>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lamina {

/// The processes that train one network together, as one of them sees them. Whatever is not const here, all of them
/// must call, in the same order.
///
/// This class is a group of one. MPI's derives from it.
class Ranks {
public:
    Ranks() = default;
    virtual ~Ranks() = default;
    Ranks(const Ranks&) = delete;
    Ranks& operator=(const Ranks&) = delete;

    /// Those that mpirun started, which meet in the first call. `alone()` if it started no others.
    static Ranks& of_job();

    /// For training in this process only, which then has no steps for ranks at all.
    static Ranks& alone();

    [[nodiscard]] virtual int rank() const { return 0; }
    [[nodiscard]] virtual int count() const { return 1; }
    [[nodiscard]] virtual bool are_on_one_machine() const { return true; }
    [[nodiscard]] bool is_first() const { return rank() == 0; }
    [[nodiscard]] bool is_alone() const { return this == &alone(); }

    /// Adds up a host tensor of fp32 or fp64 in place. All get the same bits.
    virtual void sum(const TensorView& /*values*/) {}

    // These give all the first rank's. A tensor may be on either device.
    void broadcast(const TensorView& values);
    void broadcast(std::string& text);

    /// Each rank's value, in order.
    template <class T>
        requires std::is_trivially_copyable_v<T>
    std::vector<T> gather(const T& own) {
        std::vector<T> all(count(), own);
        gather_bytes(std::as_writable_bytes(std::span(all)));
        return all;
    }

    bool any(bool own);

    /// Throws on all of them unless the texts are equal. `what` names them in the error.
    void require_same(std::string_view what, std::string_view text);

    /// Runs `action` on the first while the others wait, and throws its error on all.
    void on_first(const std::function<void()>& action);

    /// Runs `action`, in which the ranks work together. An error that they all meet is thrown as usual. Any other would
    /// leave some of them waiting for ever, so it is printed and ends the job.
    template <class Action>
    decltype(auto) together(const Action& action) {
        try {
            return action();
        } catch (const std::exception& error) {
            end_job_unless_all_fail(error.what());
            throw;
        }
    }

protected:
    virtual void broadcast_bytes(std::span<std::byte> /*bytes*/) {}

    /// Each rank has an equal part of `all`, and fills in those of the others.
    virtual void gather_bytes(std::span<std::byte> /*all*/) {}

    virtual void end_job_unless_all_fail(const char* /*message*/) {}
};

/// Registered in `Registry<RanksMaker>` as "MPI", in a build that has it.
struct RanksMaker {
    Ranks& (*join)();
};

}  // namespace lamina
