#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/placement.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/ranks/ranks.h>

#include <algorithm>

namespace lamina {

Ranks& Ranks::of_job() {
    if (placement().ranks <= 1) return alone();
    const RanksMaker* mpi = Registry<RanksMaker>::instance().find("MPI");
    if (!mpi)
        fail(
            "this is one of {} ranks, but Lamina was built without MPI; run it alone, or build it with -DLAMINA_MPI=ON",
            placement().ranks);
    return mpi->join();
}

Ranks& Ranks::alone() {
    static Ranks one;
    return one;
}

void Ranks::broadcast(const TensorView& values) {
    if (count() == 1) return;
    const bool is_on_host = values.device == Device::Cpu;
    const Tensor host = is_on_host ? Tensor(values, nullptr) : Tensor::copy_of(values, values.type);
    broadcast_bytes({static_cast<std::byte*>(host.data), static_cast<size_t>(host.bytes())});
    if (!is_on_host && !is_first()) copy(host, values);
}

void Ranks::broadcast(std::string& text) {
    text.resize(gather(text.size()).front());
    broadcast_bytes(std::as_writable_bytes(std::span(text)));
}

bool Ranks::any(bool own) { return std::ranges::count(gather<int>(own ? 1 : 0), 1) > 0; }

void Ranks::require_same(std::string_view what, std::string_view text) {
    const std::vector<size_t> hashes = gather(std::hash<std::string_view>()(text));
    const auto other = std::ranges::find_if(hashes, [&](size_t hash) { return hash != hashes.front(); });
    if (other != hashes.end())
        fail("ranks 0 and {} differ in their {}; all must run one program, with the same options and files",
             other - hashes.begin(), what);
}

void Ranks::on_first(const std::function<void()>& action) {
    if (count() == 1) {
        action();
        return;
    }
    std::string failure;
    try {
        if (is_first()) action();
    } catch (const std::runtime_error& error) {
        failure = error.what();
    }
    broadcast(failure);
    if (!failure.empty()) throw Error(failure);
}

}  // namespace lamina
