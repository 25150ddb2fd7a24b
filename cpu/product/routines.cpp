#include <lamina/cpu/product/packer.h>

namespace lamina::cpu {

constinit const Routines baseline_routines = compiled_routines;

}  // namespace lamina::cpu
