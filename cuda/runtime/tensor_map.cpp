#include <lamina/cuda/runtime/tensor_map.h>
#include <lamina/framework/core/fail.h>

#include <cuda.h>

namespace lamina::cuda {
namespace {

// Found at run time, so that a program starts where there is no driver.
template <class Function>
Function* driver_function(const char* name) {
    constexpr unsigned first_version = 12000;
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, first_version, cudaEnableDefault, nullptr));
    if (!function) fail("the GPU's driver lacks {}; update it", name);
    return reinterpret_cast<Function*>(function);
}

/// What both kinds of map say alike. Axes are listed innermost first.
template <size_t rank>
struct Layout {
    Layout(const PitchedRows& source, const std::array<Index, rank - 2>& middle, Index box_columns) {
        const DataType element = source.tensor->type;
        if (element == DataType::BF16) type = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
        if (element == DataType::F16) type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
        swizzle = box_columns * size_of(element) == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B;

        sizes.front() = source.columns;
        strides.front() = source.tensor->columns() * size_of(element);
        for (size_t i = 0; i < middle.size(); ++i) strides[i + 1] = strides[i] * (sizes[i + 1] = middle[i]);
        sizes.back() = source.tensor->bytes() / strides.back();
    }

    CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
    CUtensorMapSwizzle swizzle;
    std::array<cuuint64_t, rank> sizes{};
    std::array<cuuint64_t, rank - 1> strides{};
};

std::vector<std::byte> encoded(CUresult status, const CUtensorMap& map) {
    if (status != CUDA_SUCCESS) fail("the GPU's driver refused a tensor map, with error {}", static_cast<int>(status));
    return bytes_of(map);
}

}  // namespace

LateBytes map_of_boxes(const PitchedRows& source, Index taps, Index box_rows, Index box_columns) {
    return [=, layout = Layout<3>(source, {taps}, box_columns)] {
        static const auto encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
        const std::array box{narrow(box_columns), 1U, narrow(box_rows)};
        const std::array steps{1U, 1U, 1U};
        CUtensorMap map{};
        return encoded(encode(&map, layout.type, layout.sizes.size(), source.tensor->data, layout.sizes.data(),
                              layout.strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                              layout.swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                       map);
    };
}

bool WindowCorners::can_be_mapped() const { return std::abs(first) < 128 && std::abs(overhang()) < 128 && stride <= 8; }

LateBytes map_of_windows(const PitchedRows& images, const WindowCorners& across, const WindowCorners& down,
                         Index box_rows, Index box_columns) {
    return [=, layout = Layout<4>(images, {across.side, down.side}, box_columns)] {
        static const auto encode = driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
        const std::array lower{static_cast<int>(across.first), static_cast<int>(down.first)};
        const std::array upper{static_cast<int>(across.overhang()), static_cast<int>(down.overhang())};
        const std::array steps{1U, narrow(across.stride), narrow(down.stride), 1U};
        CUtensorMap map{};
        return encoded(encode(&map, layout.type, layout.sizes.size(), images.tensor->data, layout.sizes.data(),
                              layout.strides.data(), lower.data(), upper.data(), narrow(box_columns), narrow(box_rows),
                              steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, layout.swizzle,
                              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                       map);
    };
}

}  // namespace lamina::cuda
