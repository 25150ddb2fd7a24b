#include "interruption.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

namespace lamina::program {
namespace {

std::atomic<int> received = 0;  // NOLINT(*-avoid-non-const-global-variables): a handler can reach nothing else.

void require(bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category());
}

}  // namespace

void defer_interruptions() {
    // Ctrl-C also ends the rest of a pipeline, such as a `tee` that the progress goes to.
    require(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    for (const int number : {SIGINT, SIGTERM})
        require(std::signal(number, [](int signal) { received = signal; }) != SIG_ERR);
}

bool is_interrupted() { return received != 0; }

void end_if_interrupted() {
    if (!is_interrupted()) return;
    require(std::fflush(stdout) == 0 && std::signal(received, SIG_DFL) != SIG_ERR && std::raise(received) == 0);
}

}  // namespace lamina::program
