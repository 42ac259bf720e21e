// The limits of a B200.
#pragma once

namespace emu::b200 {

constexpr unsigned kSms = 148;
constexpr unsigned kThreadsPerBlock = 1024;
constexpr unsigned kThreadsPerSm = 2048;
constexpr unsigned kBlocksPerSm = 32;
constexpr unsigned kPortableClusterSize = 8;
constexpr unsigned kLargestClusterSize = 16;

constexpr unsigned kReservedSharedBytes = 1024;      // the first of each block's, for the system
constexpr unsigned kDefaultSharedBytes = 48 * 1024;  // without cudaFuncSetAttribute
constexpr unsigned kSharedBytesPerBlock = 227 * 1024;
constexpr unsigned kSharedBytesPerSm = 228 * 1024;

constexpr unsigned kTensorColumns = 512;
constexpr unsigned kTensorLanes = 128;

}  // namespace emu::b200
