#include "backend/cpu/simd/extensions.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace ingot::cpu {
namespace {

#if defined(__x86_64__)
/// Linux saves the tiles only for a process that has asked for them.
bool may_use_amx() {
  constexpr unsigned kBrainFloatsTilesAndBytes = 1u << 22 | 1u << 24 | 1u << 25;
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
  if ((features & kBrainFloatsTilesAndBytes) != kBrainFloatsTilesAndBytes) return false;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

Extensions find_extensions() {
  Extensions has;
#if defined(__x86_64__)
  has.avx_vnni = __builtin_cpu_supports("avxvnni");
  has.avx512_vnni = __builtin_cpu_supports("avx512vnni");
  has.avx512_bf16 = has.avx512_vnni && __builtin_cpu_supports("avx512bf16");
  has.amx = has.avx512_bf16 && may_use_amx();
  has.separate_adders = __builtin_cpu_is("amd");
#elif defined(__aarch64__)
  has.dot_product = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  has.i8mm = has.dot_product && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  has.half_arithmetic = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
#endif
  return has;
}

}  // namespace

const Extensions& extensions() {
  static const Extensions found = find_extensions();
  return found;
}

}  // namespace ingot::cpu
