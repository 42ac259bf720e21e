// Branches, exits, and the calls that a kernel makes to the system (PTX ISA 9.7.12, 9.7.19).
#include <cstdio>

#include "access.h"

namespace emu {
namespace {

void exit_threads(Step& step) {
  step.exited = step.active;
  step.warp.live &= ~step.active;
  ++step.cluster().events;
  if (!step.warp.live && !--step.cta().live_warps) step.cta().tensor.require_all_freed();
}

std::string read_string(u64 address) {
  GlobalMemory global;
  std::string text;
  while (const char letter = *global.at(address++, 1)) text += letter;
  return text;
}

// vprintf(pattern, values): each value lies at the next multiple of its size.
void print(Step& step) {
  Accessor memory(step);
  for (int lane : each(step.active)) {
    const std::string pattern = read_string(step.in(0)[lane]);
    std::string text;
    u64 next = step.in(1)[lane];
    for (size_t at = 0; at < pattern.size(); ++at) {
      const size_t end = pattern.find_first_not_of("-+ #.0123456789hlz", at + 1);
      if (pattern[at] != '%' || end == std::string::npos || pattern[end] == '%') {
        text += pattern[at];
        if (pattern[at] == '%' && end != std::string::npos) at = end;
        continue;
      }
      const std::string conversion = pattern.substr(at, end + 1 - at);
      const auto has = [&](const char* any) { return conversion.find_first_of(any) <= end - at; };
      const u32 size = has("lzpsaAeEfFgG") ? 8 : 4;
      u64 value = 0;
      next = round_up(next, size) + size;
      std::memcpy(&value, memory.at(Accessor::kRead, lane, next - size, size).data, size);
      text += has("aAeEfFgG")   ? format(conversion.c_str(), std::bit_cast<double>(value))
              : has("s")        ? format(conversion.c_str(), read_string(value).c_str())
              : has("cdiopuxX") ? format(conversion.c_str(), value)
                                : conversion;
      at = end;
    }
    std::fputs(text.c_str(), stderr);
  }
}

void fail_assertion(Step& step) {
  fail("trap", "assertion failed: %s", read_string(step.in(0)[lowest(step.active)]).c_str());
}

void read_clock(Step& step) {
  for (int lane : each(step.active)) step.out(0, lane, ++step.cluster().instructions_run);
}

const InstructionSet kControl = {
    {"bra", [](Step& step) { step.jumped = step.active; }},
    {"exit", exit_threads},
    {"trap", [](Step&) { fail("trap", "the kernel executed a trap"); }},
    {"vprintf", print},
    {"__assertfail", fail_assertion},
    {"clock", read_clock},
};

}  // namespace
}  // namespace emu
