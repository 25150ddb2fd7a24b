#include <lamina/cpu/sequence/compiled_loops.h>

namespace lamina::cpu {

const SequenceLoops wide_sequence_loops = compiled_loops;

}  // namespace lamina::cpu
