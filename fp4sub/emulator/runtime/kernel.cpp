// Reads the listing that translate.py writes.
#include "kernel.h"

#include <map>
#include <sstream>

#include "b200.h"

namespace emu {
namespace {

template <class T>
using Names = std::map<std::string, T>;

Names<Handler>& handlers() {
  static Names<Handler> table;
  return table;
}

const Names<Type> kTypes = [] {
  Names<Type> types = {
      {"pred", {Type::kUnsigned, 1}},           {"f16", {Type::kFloat, 16, 1, kF16}},
      {"f16x2", {Type::kFloat, 16, 2, kF16}},   {"bf16", {Type::kFloat, 16, 1, kBf16}},
      {"bf16x2", {Type::kFloat, 16, 2, kBf16}}, {"f32", {Type::kFloat, 32}},
      {"f32x2", {Type::kFloat, 32, 2}},         {"f64", {Type::kFloat, 64}},
      {"e5m2x2", {Type::kFloat, 8, 2, kE5m2}},  {"e4m3x2", {Type::kFloat, 8, 2, kE4m3}},
      {"e3m2x2", {Type::kFloat, 8, 2, kE3m2}},  {"e2m3x2", {Type::kFloat, 8, 2, kE2m3}},
      {"e2m1x2", {Type::kFloat, 4, 2, kE2m1}},
  };
  for (int bits : {8, 16, 32, 64}) {
    types[format("b%d", bits)] = types[format("u%d", bits)] = {Type::kUnsigned, bits};
    types[format("s%d", bits)] = {Type::kSigned, bits};
  }
  return types;
}();

const Names<Space> kSpaces = {
    {"global", Space::kGlobal},           {"param", Space::kConstant},
    {"const", Space::kConstant},          {"local", Space::kLocal},
    {"shared", Space::kShared},           {"shared::cta", Space::kShared},
    {"shared::cluster", Space::kCluster},
};

const Names<Rounding> kRoundings = {
    {"rz", Rounding::kZero},  {"rzi", Rounding::kZero}, {"rm", Rounding::kDown},
    {"rmi", Rounding::kDown}, {"rp", Rounding::kUp},    {"rpi", Rounding::kUp},
};

const Names<Reduction> kReductions = {
    {"add", Reduction::kAdd},         {"min", Reduction::kMin}, {"max", Reduction::kMax},
    {"and", Reduction::kAnd},         {"or", Reduction::kOr},   {"xor", Reduction::kXor},
    {"inc", Reduction::kInc},         {"dec", Reduction::kDec}, {"exch", Reduction::kExchange},
    {"cas", Reduction::kCompareSwap},
};

const Names<u32> kFlags = [] {
  Names<u32> flags = {
      {"lo", kLess},
      {"ls", kLess | kEqual},
      {"hi", kGreater},
      {"hs", kGreater | kEqual},
      {"num", kLess | kEqual | kGreater},
      {"nan", kUnordered},
      {"ftz", kFlushToZero},
      {"sat", kSaturate},
      {"satfinite", kSaturateFinite},
      {"relu", kRelu},
      {"NaN", kKeepNan},
      {"trans", kTranspose},
      {"cta_group::2", kPair},
      {"multicast::cluster", kMulticast},
      {"clamp", kClamp},
      {"block32", kBlock32},
      {"scale_vec::2X", kBlock32},
      {"kind::mxf4", kBlock32},
      {"bulk", kBulk},
  };
  const Names<u32> ordered = {{"eq", kEqual},   {"ne", kLess | kGreater},
                              {"lt", kLess},    {"le", kLess | kEqual},
                              {"gt", kGreater}, {"ge", kGreater | kEqual}};
  for (const auto& [name, outcomes] : ordered) {
    flags[name] = outcomes;
    flags[name + "u"] = outcomes | kUnordered;
  }
  for (const char* name : {"rni", "rzi", "rmi", "rpi"}) flags[name] = kToIntegral;
  for (const auto& [name, reduction] : kReductions) flags[name] = kReduce;
  return flags;
}();

// The translator has checked every modifier. Those in no table here change no result.
void apply_modifier(Instruction& op, const std::string& name) {
  if (kTypes.contains(name)) (op.type.bits ? op.source_type : op.type) = kTypes.at(name);
  if (kSpaces.contains(name) && op.space == Space::kGeneric) op.space = kSpaces.at(name);
  if (kRoundings.contains(name)) op.rounding = kRoundings.at(name);
  if (kReductions.contains(name)) op.reduction = kReductions.at(name);
  if (kFlags.contains(name)) op.flags |= kFlags.at(name);
}

std::istream& operator>>(std::istream& in, Dim3& size) { return in >> size.x >> size.y >> size.z; }

std::istream& operator>>(std::istream& in, Kernel::Parameter& parameter) {
  return in >> parameter.address >> parameter.size;
}

std::istream& operator>>(std::istream& in, Preset& preset) {
  return in >> preset.slot >> preset.source >> preset.value;
}

std::istream& operator>>(std::istream& in, Instruction& op);

// A list is its length, then its items.
template <class T>
std::istream& operator>>(std::istream& in, std::vector<T>& items) {
  size_t count = 0;
  in >> count;
  items.resize(count);
  for (T& item : items) in >> item;
  return in;
}

std::istream& operator>>(std::istream& in, Instruction& op) {
  std::string name;
  std::vector<std::string> modifiers;
  in >> op.index >> name >> modifiers >> op.outputs >> op.inputs;
  in >> op.guard >> op.guard_negated >> op.members >> op.moved >> op.target;
  op.handler = handlers().at(name);
  for (const std::string& modifier : modifiers) apply_modifier(op, modifier);
  return in;
}

}  // namespace

Type named_type(const char* name) { return kTypes.at(name); }

InstructionSet::InstructionSet(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) handlers()[entry.name] = entry.handler;
}

Kernel::Kernel(const char* listing) {
  std::istringstream in(listing);
  in >> id >> registers >> local_bytes >> static_shared_bytes >> dynamic_shared_offset;
  in >> max_threads >> required_block >> required_cluster >> blocks_communicate;
  in >> parameters >> presets >> instructions;
  max_dynamic_shared_bytes = b200::kDefaultSharedBytes - static_shared_bytes;
}

}  // namespace emu
