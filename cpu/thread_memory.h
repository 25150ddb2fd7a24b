#pragma once

#include <utility>

namespace lamina::cpu {

/// The calling thread's own `Memory`, which is allocated on first use and not initialised. Only what the thread uses of
/// it is ever paged in.
template <class Memory>
Memory& thread_memory() {
    // A plain pointer, because a static object's destructor may still predict after the owner has ended.
    thread_local Memory* memory = nullptr;
    if (!memory) {
        thread_local struct Owner {
            ~Owner() { delete std::exchange(memory, nullptr); }
        } owner;
        memory = new Memory;
    }
    return *memory;
}

}  // namespace lamina::cpu
