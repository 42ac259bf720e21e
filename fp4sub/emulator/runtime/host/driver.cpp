// What programs take from libcuda: tensor maps, checked as the driver's documentation says.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "../tensor_map.h"
#include "errors.h"

using namespace emu;

namespace {

// By CUtensorMapDataType and by CUtensorMapSwizzle.
constexpr u32 kElementBits[] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
constexpr u32 kSwizzleSpans[] = {kChunk, 32, 64, 128, 128, 128, 128};

CUresult refuse(const std::string& reason) {
  report({kRejected, "cuTensorMapEncodeTiled: " + reason});
  return CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  if (!result) return refuse("the map is null");
  if (reinterpret_cast<u64>(result) % 64) return refuse("the map is not 64-byte aligned");
  if (u32(type) >= std::size(kElementBits) || u32(swizzle) >= std::size(kSwizzleSpans) ||
      u32(interleave) > 2 || u32(promotion) > 3 || u32(fill) > 1) {
    return refuse("an enumeration is out of range");
  }
  if (rank < (interleave ? 3 : 1) || rank > TensorMap::kMaxRank) {
    return refuse(format("the rank is %u, not from %d to 5", rank, interleave ? 3 : 1));
  }
  if (!sizes || !strides || !box || !steps) return refuse("an array is null");

  const bool padded = type >= CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B;
  const bool is_tf32 =
      type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 || type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ;
  const u32 alignment = padded || interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : 16;
  TensorMap map{reinterpret_cast<u64>(address),
                TensorMap::kMark,
                rank,
                kElementBits[type],
                kSwizzleSpans[swizzle],
                type};
  map.is_emulated =
      !padded && !is_tf32 && !interleave && !fill && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B;
  if (map.address % alignment) {
    return refuse(format("the address is not a multiple of %u", alignment));
  }

  for (u32 axis = 0; axis < rank; ++axis) {
    if (sizes[axis] < 1 || sizes[axis] > u64{1} << 32) {
      return refuse(format("globalDim[%u] is %lu, not from 1 to 2^32", axis, sizes[axis]));
    }
    if (axis && (strides[axis - 1] % alignment || strides[axis - 1] >> 40)) {
      return refuse(format("globalStrides[%u] is %lu, not a multiple of %u below 2^40", axis - 1,
                           strides[axis - 1], alignment));
    }
    if (box[axis] < 1 || box[axis] > 256) {
      return refuse(format("boxDim[%u] is %u, not from 1 to 256", axis, box[axis]));
    }
    if (steps[axis] < 1 || steps[axis] > 8) {
      return refuse(format("elementStrides[%u] is %u, not from 1 to 8", axis, steps[axis]));
    }
    map.sizes_less_one[axis] = sizes[axis] - 1;
    map.strides[axis] = axis ? strides[axis - 1] : 0;
    map.box[axis] = box[axis];
    map.steps[axis] = steps[axis];
  }

  const u32 row_bits = box[0] * map.element_bits;
  if (padded && (sizes[0] % 128 || box[0] != 128)) {
    return refuse(
        "padded types take a globalDim[0] that is a multiple of 128, and a boxDim[0] of 128");
  }
  if (map.element_bits == 4 && sizes[0] % 2) return refuse("globalDim[0] of a 4-bit type is odd");
  if (!interleave && row_bits % (8 * kChunk)) {
    return refuse(format("the box's rows have %g bytes, not a multiple of 16", row_bits / 8.0));
  }
  if (!interleave && swizzle && row_bits > 8 * map.swizzle_span) {
    return refuse(format("the box's rows have %u bytes, more than the swizzle's %u", row_bits / 8,
                         map.swizzle_span));
  }
  if (interleave == CU_TENSOR_MAP_INTERLEAVE_32B && swizzle != CU_TENSOR_MAP_SWIZZLE_32B) {
    return refuse("interleaving by 32 bytes takes the 32-byte swizzle");
  }
  if (fill && (type < CU_TENSOR_MAP_DATA_TYPE_FLOAT16 || map.element_bits < 16)) {
    return refuse("only floating-point types can be filled with NaN");
  }
  std::memcpy(result, &map, sizeof map);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  if (reinterpret_cast<u64>(address) % kChunk) return refuse("the address is not a multiple of 16");
  std::memcpy(map, &address, sizeof address);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(cudaError_t(error));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** text) { return cuGetErrorString(error, text); }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* status) {
  const std::pair<std::string, void*> functions[] = {
      {"cuTensorMapEncodeTiled", reinterpret_cast<void*>(cuTensorMapEncodeTiled)},
      {"cuTensorMapReplaceAddress", reinterpret_cast<void*>(cuTensorMapReplaceAddress)},
      {"cuGetErrorString", reinterpret_cast<void*>(cuGetErrorString)},
      {"cuGetErrorName", reinterpret_cast<void*>(cuGetErrorName)},
  };
  *function = nullptr;
  for (const auto& [known, address] : functions) {
    if (known == name) *function = address;
  }
  if (!*function) report({"unsupported", format("the driver function %s", name)});
  if (status) {
    *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  }
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDA_VERSION, flags, status);
}

}  // extern "C"
