#include "job.h"

#include <lamina/framework/core/placement.h>
#include <lamina/serialization/data_file.h>

#include "format.h"

#include <fmt/format.h>

#include <iostream>

namespace lamina::program {

void run_together(const std::function<void(Ranks&)>& command) {
    Ranks& ranks = Ranks::of_job();
    if (ranks.count() > 1 && own_cores() < cores_for_each_rank())
        print_warning(fmt::format("mpirun binds each rank to {} of the {} that it could have; give it --bind-to none",
                                  counted(own_cores(), "core"), cores_for_each_rank()));
    try {
        ranks.together([&] { command(ranks); });
    } catch (const std::exception&) {
        if (ranks.is_first()) throw;
    }
}

void run_once(const std::function<void()>& command) {
    if (placement().rank > 0) return;
    if (placement().ranks > 1)
        std::cerr << fmt::format("Ranks share only training, so the first of {} runs this alone\n", placement().ranks);
    command();
}

}  // namespace lamina::program
