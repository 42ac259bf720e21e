// A kernel as the translator hands it over: a list of instructions on numbered registers.
#pragma once

#include <vector>

#include "numbers.h"

namespace emu {

struct Step;
using Handler = void (*)(Step&);

// Each file under instructions/ has one of these, which names its handlers for the translator.
struct InstructionSet {
  struct Entry {
    const char* name;
    Handler handler;
  };
  InstructionSet(std::initializer_list<Entry> entries);
};

enum class Space { kGeneric, kGlobal, kConstant, kLocal, kShared, kCluster };
enum class Reduction { kAdd, kMin, kMax, kAnd, kOr, kXor, kInc, kDec, kExchange, kCompareSwap };

enum Flag : u32 {
  // A comparison is the set of outcomes for which it holds.
  kLess = 1 << 0,
  kEqual = 1 << 1,
  kGreater = 1 << 2,
  kUnordered = 1 << 3,

  kFlushToZero = 1 << 4,
  kSaturate = 1 << 5,
  kSaturateFinite = 1 << 6,
  kRelu = 1 << 7,
  kKeepNan = 1 << 8,
  kToIntegral = 1 << 9,
  kTranspose = 1 << 10,
  kPair = 1 << 11,  // .cta_group::2
  kMulticast = 1 << 12,
  kReduce = 1 << 13,  // names a Reduction
  kClamp = 1 << 14,
  kBlock32 = 1 << 15,  // one scale for 32 elements, not 16
  kBulk = 1 << 16,
};

Type named_type(const char* name);

constexpr int kAddressInputs = 2;  // an address is a base and an offset

struct Instruction {
  Handler handler;
  std::vector<int> outputs, inputs;  // registers
  int guard;                         // the register in @p, or -1
  bool guard_negated;
  int members;  // the register that names the lanes which must get here together, or -1
  int moved;    // this many leading inputs are only moved about, bit for bit
  int target;   // of a branch
  int index;

  // The modifiers.
  Type type, source_type;
  Space space = Space::kGeneric;
  Rounding rounding = Rounding::kNearestEven;
  Reduction reduction = Reduction::kAdd;
  u32 flags = 0;

  bool has(Flag flag) const { return flags & flag; }
};

// A register that is set before the first instruction.
struct Preset {
  int slot;
  std::string source;  // "number", "shared" for the address of a variable, or a special register
  u64 value;
};

struct Kernel {
  explicit Kernel(const char* listing);

  struct Parameter {
    u64 address, size;
  };

  int id;
  int registers;
  u32 local_bytes;
  u32 static_shared_bytes;
  u32 dynamic_shared_offset;
  u32 max_threads;
  Dim3 required_block, required_cluster;  // zeros if the kernel names none
  bool blocks_communicate;                // through atomics or flags in global memory
  std::vector<Parameter> parameters;
  std::vector<Preset> presets;
  std::vector<Instruction> instructions;

  // Set by cudaFuncSetAttribute.
  u32 max_dynamic_shared_bytes;
  bool large_clusters_allowed = false;
};

}  // namespace emu
