#pragma once

// Hopper's own instructions: barriers that count bytes, the copy engine, and the asynchronous tensor cores.
// Addresses in shared memory are 32-bit numbers.

#include <lamina/cuda/device/cell.cuh>

constexpr unsigned warp_group = 128;

/// The same place in another block of the cluster.
inline unsigned in_block(unsigned address, unsigned rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

inline void synchronize_cluster() {
    asm volatile("barrier.cluster.arrive.aligned;\n\tbarrier.cluster.wait.aligned;" ::: "memory");
}

/// Ends a phase when so many arrivals, and all the bytes that they announced, have come. Phases alternate in parity.
struct Signal {
    unsigned address;

    void expect_arrivals(unsigned count) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(count) : "memory");
    }

    void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }

    void arrive_in_block(unsigned rank) const {
        asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank))
                     : "memory");
    }

    void announce(unsigned bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    }

    /// A new signal counts as having ended a phase of parity 1.
    void wait(unsigned parity) const {
        asm volatile(
            "{ .reg .pred ended;\n"
            "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
            "@!ended bra again; }" ::"r"(address),
            "r"(parity)
            : "memory");
    }

    void wait_for_cluster(unsigned parity) const {
        asm volatile(
            "{ .reg .pred ended;\n"
            "again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 ended, [%0], %1;\n"
            "@!ended bra again; }" ::"r"(address),
            "r"(parity)
            : "memory");
    }
};

/// Between setting signals up and the barrier after which others use them.
inline void publish_signals() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/// Lets the copy engine see the ordinary writes to global memory that this thread can see.
inline void publish_to_copy_engine() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

/// The addresses and the size are multiples of 16.
inline void copy_bytes(unsigned destination, Signal done, const void* source, unsigned bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(destination),
        "l"(source), "r"(bytes), "r"(done.address)
        : "memory");
}

/// The copy engine's description of a tensor and of the box that one copy moves. What lies outside reads as zero.
struct alignas(64) TensorMap {
    unsigned long long opaque[16];

    void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this) : "memory"); }

    void copy_box(unsigned destination, Signal done, int x, int y, int z) const {
        asm volatile(
            "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
            " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(destination),
            "l"(this), "r"(done.address), "r"(x), "r"(y), "r"(z)
            : "memory");
    }

    /// One tap of consecutive windows, of which the first has its corner at that pixel.
    void copy_tap(unsigned destination, Signal done, int channel, int column, int row, int sample,
                  unsigned short across, unsigned short down) const {
        asm volatile(
            "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
            " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(destination),
            "l"(this), "r"(done.address), "r"(channel), "r"(column), "r"(row), "r"(sample), "h"(across), "h"(down)
            : "memory");
    }
};

/// How the tensor cores are told of a matrix that the copy engine left in swizzled lines of 64 or 128 bytes. A matrix
/// that is wider than a line goes on in another panel.
template <unsigned line_bytes, unsigned panel_bytes = 16>
unsigned long long matrix_at(unsigned address) {
    constexpr unsigned long long swizzle = line_bytes == 128 ? 1 : 2;
    constexpr unsigned long long eight_lines = 8 * line_bytes;
    return swizzle << 62 | eight_lines / 16 << 32 | (panel_bytes / 16 << 16 | (address & 0x3ffff) / 16);
}

inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

inline void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until no more than `pending` batches of products are under way.
template <int pending>
void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// Keeps the compiler from moving uses of accumulators across a wait.
template <int count>
__forceinline__ void pin(float (&registers)[count]) {
    unrolled<count>([&](int i) { asm volatile("" : "+f"(registers[i])::"memory"); });
}

/// Changes the registers of each thread of a warp group. More come only once others have given them up.
template <int from, int to>
__forceinline__ void resize_registers() {
    if constexpr (to < from) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(to));
    if constexpr (to > from) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(to));
}
