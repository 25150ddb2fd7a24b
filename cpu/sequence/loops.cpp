#include <lamina/cpu/sequence/compiled_loops.h>
#include <lamina/framework/core/host_features.h>

namespace lamina::cpu {

const SequenceLoops& sequence_loops() {
#ifdef __x86_64__
    if (host_features().avx512) return avx512_sequence_loops;
#endif
    return compiled_sequence_loops;
}

}  // namespace lamina::cpu
