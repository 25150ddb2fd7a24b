#include <lamina/cpu/sequence/compiled_loops.h>

namespace lamina::cpu {

constinit const SequenceLoops avx512_sequence_loops = compiled_sequence_loops;

}  // namespace lamina::cpu
