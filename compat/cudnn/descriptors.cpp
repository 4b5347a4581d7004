#include "descriptors.hpp"

#include <climits>

#include "call.hpp"

using namespace ingot::cudnn;

namespace {

constexpr int most_spatial_axes = CUDNN_DIM_MAX - 2;

template <typename Descriptor>
void create(Descriptor*& descriptor) {
  descriptor = new Descriptor;
}

Ints read_list(const int* numbers, int count, int fewest, int most) {
  require(count >= fewest, "there must be at least ", fewest, " axes, but there are ", count);
  require_support(count <= most, "there may be at most ", most, " axes, but there are ", count);
  require(numbers != nullptr, "a list of ", count, " numbers is null");
  return {numbers, numbers + count};
}

/// Writes as many as were asked for, and as there are.
void write_list(const Ints& numbers, int* list, int wanted) {
  require(list != nullptr, "a list for the results is null");
  std::copy_n(numbers.begin(), std::clamp<int64_t>(wanted, 0, std::ssize(numbers)), list);
}

/// As in cuDNN, the axes that a descriptor lacks are given as 1, or as 0 if it has none.
void write_each(const Ints& numbers, std::initializer_list<int*> places) {
  size_t axis = 0;
  for (int* place : places) {
    given(place, "a pointer for a result") = axis < numbers.size() ? static_cast<int>(numbers[axis]) : !numbers.empty();
    ++axis;
  }
}

/// How many places a window has along one axis.
int64_t window_count(int64_t size, int64_t extent, int64_t pad, int64_t stride) {
  const int64_t padded = size + 2 * pad;
  require(extent <= padded, "a window of ", extent, " does not fit in ", size, " elements with a padding of ", pad);
  const int64_t count = (padded - extent) / stride + 1;
  require_support(count <= INT_MAX, "the output would have a size of ", count);
  return count;
}

void set_filter(cudnnFilterStruct& filter, cudnnDataType_t type, cudnnTensorFormat_t format, const Ints& sizes) {
  filter = {Layout::packed(type, format, sizes), format};
}

void set_convolution(cudnnConvolutionStruct& convolution, const Ints& pads, const Ints& strides, const Ints& dilations,
                     cudnnConvolutionMode_t mode, cudnnDataType_t type) {
  require(std::ranges::min(pads) >= 0, "the padding ", pads, " must not be negative");
  require(std::ranges::min(strides) > 0, "the strides ", strides, " must be positive");
  require(std::ranges::min(dilations) > 0, "the dilations ", dilations, " must be positive");
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_HALF || type == CUDNN_DATA_INT32,
          "a convolution cannot be computed in ", name_of(type));
  convolution = {pads, strides, dilations, valid(mode), type, convolution.math, convolution.groups};
}

void set_pooling(cudnnPoolingStruct& pooling, cudnnPoolingMode_t mode, cudnnNanPropagation_t nans, const Ints& window,
                 const Ints& pads, const Ints& strides) {
  require(std::ranges::min(window) > 0, "the window ", window, " must be positive");
  require(std::ranges::min(strides) > 0, "the strides ", strides, " must be positive");
  pooling = {valid(mode), valid(nans), window, pads, strides};
}

}  // namespace

Ints cudnnConvolutionStruct::output_sizes(const Layout& x, const Layout& filter) const {
  require(!pads.empty() && x.rank() == std::ssize(pads) + 2 && filter.rank() == x.rank(), "a convolution over ",
          pads.size(), " axes cannot take the input ", x.sizes, " and the filter ", filter.sizes);
  require(x.sizes[1] == filter.sizes[1] * groups, "the input has ", x.sizes[1], " channels, but the filter takes ",
          groups, " groups of ", filter.sizes[1]);
  Ints sizes = {x.sizes[0], filter.sizes[0]};
  for (size_t axis = 0; axis < pads.size(); ++axis) {
    const int64_t extent = (filter.sizes[axis + 2] - 1) * dilations[axis] + 1;
    sizes.push_back(window_count(x.sizes[axis + 2], extent, pads[axis], strides[axis]));
  }
  return sizes;
}

Ints cudnnPoolingStruct::output_sizes(const Layout& x) const {
  require(!window.empty() && x.rank() == std::ssize(window) + 2, "the window ", window, " cannot pool ", x.sizes);
  Ints sizes = {x.sizes[0], x.sizes[1]};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    sizes.push_back(window_count(x.sizes[axis + 2], window[axis], pads[axis], strides[axis]));
  }
  return sizes;
}

// ---- Tensors

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensorDesc) {
  return INGOT_CALL(tensorDesc) { create(INGOT_GIVEN(tensorDesc)); };
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc) {
  return INGOT_CALL(tensorDesc) { delete tensorDesc; };
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnTensorFormat_t format,
                                         cudnnDataType_t dataType, int n, int c, int h, int w) {
  return INGOT_CALL(format, dataType, n, c, h, w) {
    INGOT_GIVEN(tensorDesc) = {Layout::packed(dataType, format, {n, c, h, w})};
  };
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType, int n, int c,
                                           int h, int w, int nStride, int cStride, int hStride, int wStride) {
  return INGOT_CALL(dataType, n, c, h, w, nStride, cStride, hStride, wStride) {
    INGOT_GIVEN(tensorDesc) = {Layout::strided(dataType, {n, c, h, w}, {nStride, cStride, hStride, wStride})};
  };
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType, int nbDims,
                                         const int dimA[], const int strideA[]) {
  return INGOT_CALL(dataType, nbDims, dimA, strideA) {
    INGOT_GIVEN(tensorDesc) = {Layout::strided(dataType, read_list(dimA, nbDims, 2, CUDNN_DIM_MAX),
                                               read_list(strideA, nbDims, 2, CUDNN_DIM_MAX))};
  };
}

cudnnStatus_t cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t tensorDesc, cudnnTensorFormat_t format,
                                           cudnnDataType_t dataType, int nbDims, const int dimA[]) {
  return INGOT_CALL(format, dataType, nbDims, dimA) {
    INGOT_GIVEN(tensorDesc) = {Layout::packed(dataType, format, read_list(dimA, nbDims, 2, CUDNN_DIM_MAX))};
  };
}

cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t* dataType, int* n, int* c,
                                         int* h, int* w, int* nStride, int* cStride, int* hStride, int* wStride) {
  return INGOT_CALL(tensorDesc) {
    INGOT_GIVEN(dataType) = INGOT_GIVEN(tensorDesc).type;
    write_each(tensorDesc->sizes, {n, c, h, w});
    write_each(tensorDesc->strides, {nStride, cStride, hStride, wStride});
  };
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, int nbDimsRequested,
                                         cudnnDataType_t* dataType, int* nbDims, int dimA[], int strideA[]) {
  return INGOT_CALL(tensorDesc, nbDimsRequested) {
    INGOT_GIVEN(dataType) = INGOT_GIVEN(tensorDesc).type;
    INGOT_GIVEN(nbDims) = tensorDesc->rank();
    write_list(tensorDesc->sizes, dimA, nbDimsRequested);
    write_list(tensorDesc->strides, strideA, nbDimsRequested);
  };
}

cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensorDesc, size_t* size) {
  return INGOT_CALL(tensorDesc) { INGOT_GIVEN(size) = INGOT_GIVEN(tensorDesc).spanned_bytes(); };
}

// ---- Filters

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* filterDesc) {
  return INGOT_CALL(filterDesc) { create(INGOT_GIVEN(filterDesc)); };
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filterDesc) {
  return INGOT_CALL(filterDesc) { delete filterDesc; };
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t dataType,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return INGOT_CALL(dataType, format, k, c, h, w) {
    set_filter(INGOT_GIVEN(filterDesc), dataType, format, {k, c, h, w});
  };
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t dataType,
                                         cudnnTensorFormat_t format, int nbDims, const int filterDimA[]) {
  return INGOT_CALL(dataType, format, nbDims, filterDimA) {
    set_filter(INGOT_GIVEN(filterDesc), dataType, format, read_list(filterDimA, nbDims, 3, CUDNN_DIM_MAX));
  };
}

cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t* dataType,
                                         cudnnTensorFormat_t* format, int* k, int* c, int* h, int* w) {
  return INGOT_CALL(filterDesc) {
    INGOT_GIVEN(dataType) = INGOT_GIVEN(filterDesc).type;
    INGOT_GIVEN(format) = filterDesc->format;
    write_each(filterDesc->sizes, {k, c, h, w});
  };
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc, int nbDimsRequested,
                                         cudnnDataType_t* dataType, cudnnTensorFormat_t* format, int* nbDims,
                                         int filterDimA[]) {
  return INGOT_CALL(filterDesc, nbDimsRequested) {
    INGOT_GIVEN(dataType) = INGOT_GIVEN(filterDesc).type;
    INGOT_GIVEN(format) = filterDesc->format;
    INGOT_GIVEN(nbDims) = filterDesc->rank();
    write_list(filterDesc->sizes, filterDimA, nbDimsRequested);
  };
}

cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filterDesc, size_t* size) {
  return INGOT_CALL(filterDesc) { INGOT_GIVEN(size) = INGOT_GIVEN(filterDesc).spanned_bytes(); };
}

// ---- Convolutions

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* convDesc) {
  return INGOT_CALL(convDesc) { create(INGOT_GIVEN(convDesc)); };
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convDesc) {
  return INGOT_CALL(convDesc) { delete convDesc; };
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h, int pad_w, int u, int v,
                                              int dilation_h, int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
  return INGOT_CALL(pad_h, pad_w, u, v, dilation_h, dilation_w, mode, computeType) {
    set_convolution(INGOT_GIVEN(convDesc), {pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}, mode, computeType);
  };
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc, int arrayLength, const int padA[],
                                              const int filterStrideA[], const int dilationA[],
                                              cudnnConvolutionMode_t mode, cudnnDataType_t computeType) {
  return INGOT_CALL(arrayLength, padA, filterStrideA, dilationA, mode, computeType) {
    const auto list = [&](const int* numbers) { return read_list(numbers, arrayLength, 1, most_spatial_axes); };
    set_convolution(INGOT_GIVEN(convDesc), list(padA), list(filterStrideA), list(dilationA), mode, computeType);
  };
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int* pad_h, int* pad_w, int* u,
                                              int* v, int* dilation_h, int* dilation_w, cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* computeType) {
  return INGOT_CALL(convDesc) {
    INGOT_GIVEN(mode) = INGOT_GIVEN(convDesc).mode;
    INGOT_GIVEN(computeType) = convDesc->compute_type;
    write_each(convDesc->pads, {pad_h, pad_w});
    write_each(convDesc->strides, {u, v});
    write_each(convDesc->dilations, {dilation_h, dilation_w});
  };
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc, int arrayLengthRequested,
                                              int* arrayLength, int padA[], int strideA[], int dilationA[],
                                              cudnnConvolutionMode_t* mode, cudnnDataType_t* computeType) {
  return INGOT_CALL(convDesc, arrayLengthRequested) {
    INGOT_GIVEN(mode) = INGOT_GIVEN(convDesc).mode;
    INGOT_GIVEN(computeType) = convDesc->compute_type;
    INGOT_GIVEN(arrayLength) = static_cast<int>(convDesc->pads.size());
    write_list(convDesc->pads, padA, arrayLengthRequested);
    write_list(convDesc->strides, strideA, arrayLengthRequested);
    write_list(convDesc->dilations, dilationA, arrayLengthRequested);
  };
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
  return INGOT_CALL(convDesc, groupCount) {
    require(groupCount > 0, "groupCount must be positive, but is ", groupCount);
    INGOT_GIVEN(convDesc).groups = groupCount;
  };
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int* groupCount) {
  return INGOT_CALL(convDesc) { INGOT_GIVEN(groupCount) = INGOT_GIVEN(convDesc).groups; };
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc, cudnnMathType_t mathType) {
  return INGOT_CALL(convDesc, mathType) { INGOT_GIVEN(convDesc).math = valid(mathType); };
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc, cudnnMathType_t* mathType) {
  return INGOT_CALL(convDesc) { INGOT_GIVEN(mathType) = INGOT_GIVEN(convDesc).math; };
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
                                                    int* n, int* c, int* h, int* w) {
  return INGOT_CALL(convDesc, xDesc, wDesc) {
    write_each(INGOT_GIVEN(convDesc).output_sizes(INGOT_GIVEN(xDesc), INGOT_GIVEN(wDesc)), {n, c, h, w});
  };
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
                                                    int nbDims, int outputDimA[]) {
  return INGOT_CALL(convDesc, xDesc, wDesc, nbDims) {
    write_list(INGOT_GIVEN(convDesc).output_sizes(INGOT_GIVEN(xDesc), INGOT_GIVEN(wDesc)), outputDimA, nbDims);
  };
}

// ---- Pools

cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t* poolingDesc) {
  return INGOT_CALL(poolingDesc) { create(INGOT_GIVEN(poolingDesc)); };
}

cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t poolingDesc) {
  return INGOT_CALL(poolingDesc) { delete poolingDesc; };
}

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t poolingDesc, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nanOpt, int windowHeight, int windowWidth, int pad_h,
                                          int pad_w, int u, int v) {
  return INGOT_CALL(mode, nanOpt, windowHeight, windowWidth, pad_h, pad_w, u, v) {
    set_pooling(INGOT_GIVEN(poolingDesc), mode, nanOpt, {windowHeight, windowWidth}, {pad_h, pad_w}, {u, v});
  };
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t poolingDesc, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nanOpt, int nbDims, const int windowDimA[],
                                          const int paddingA[], const int strideA[]) {
  return INGOT_CALL(mode, nanOpt, nbDims, windowDimA, paddingA, strideA) {
    const auto list = [&](const int* numbers) { return read_list(numbers, nbDims, 1, most_spatial_axes); };
    set_pooling(INGOT_GIVEN(poolingDesc), mode, nanOpt, list(windowDimA), list(paddingA), list(strideA));
  };
}

cudnnStatus_t cudnnGetPooling2dDescriptor(cudnnPoolingDescriptor_t poolingDesc, cudnnPoolingMode_t* mode,
                                          cudnnNanPropagation_t* nanOpt, int* windowHeight, int* windowWidth,
                                          int* pad_h, int* pad_w, int* u, int* v) {
  return INGOT_CALL(poolingDesc) {
    INGOT_GIVEN(mode) = INGOT_GIVEN(poolingDesc).mode;
    INGOT_GIVEN(nanOpt) = poolingDesc->nans;
    write_each(poolingDesc->window, {windowHeight, windowWidth});
    write_each(poolingDesc->pads, {pad_h, pad_w});
    write_each(poolingDesc->strides, {u, v});
  };
}

cudnnStatus_t cudnnGetPoolingNdDescriptor(cudnnPoolingDescriptor_t poolingDesc, int nbDimsRequested,
                                          cudnnPoolingMode_t* mode, cudnnNanPropagation_t* nanOpt, int* nbDims,
                                          int windowDimA[], int paddingA[], int strideA[]) {
  return INGOT_CALL(poolingDesc, nbDimsRequested) {
    INGOT_GIVEN(mode) = INGOT_GIVEN(poolingDesc).mode;
    INGOT_GIVEN(nanOpt) = poolingDesc->nans;
    INGOT_GIVEN(nbDims) = static_cast<int>(poolingDesc->window.size());
    write_list(poolingDesc->window, windowDimA, nbDimsRequested);
    write_list(poolingDesc->pads, paddingA, nbDimsRequested);
    write_list(poolingDesc->strides, strideA, nbDimsRequested);
  };
}

cudnnStatus_t cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t poolingDesc, cudnnTensorDescriptor_t xDesc,
                                                int* n, int* c, int* h, int* w) {
  return INGOT_CALL(poolingDesc, xDesc) {
    write_each(INGOT_GIVEN(poolingDesc).output_sizes(INGOT_GIVEN(xDesc)), {n, c, h, w});
  };
}

cudnnStatus_t cudnnGetPoolingNdForwardOutputDim(cudnnPoolingDescriptor_t poolingDesc, cudnnTensorDescriptor_t xDesc,
                                                int nbDims, int outputDimA[]) {
  return INGOT_CALL(poolingDesc, xDesc, nbDims) {
    write_list(INGOT_GIVEN(poolingDesc).output_sizes(INGOT_GIVEN(xDesc)), outputDimA, nbDims);
  };
}

// ---- Activations

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t* activationDesc) {
  return INGOT_CALL(activationDesc) { create(INGOT_GIVEN(activationDesc)); };
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activationDesc) {
  return INGOT_CALL(activationDesc) { delete activationDesc; };
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activationDesc, cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t reluNanOpt, double coef) {
  return INGOT_CALL(mode, reluNanOpt, coef) {
    cudnnActivationStruct& activation = INGOT_GIVEN(activationDesc);
    activation = {valid(mode), valid(reluNanOpt), coef, activation.swish_beta};
  };
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t activationDesc, cudnnActivationMode_t* mode,
                                           cudnnNanPropagation_t* reluNanOpt, double* coef) {
  return INGOT_CALL(activationDesc) {
    INGOT_GIVEN(mode) = INGOT_GIVEN(activationDesc).mode;
    INGOT_GIVEN(reluNanOpt) = activationDesc->nans;
    INGOT_GIVEN(coef) = activationDesc->coefficient;
  };
}

cudnnStatus_t cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t activationDesc, double swish_beta) {
  return INGOT_CALL(activationDesc, swish_beta) { INGOT_GIVEN(activationDesc).swish_beta = swish_beta; };
}

cudnnStatus_t cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t activationDesc, double* swish_beta) {
  return INGOT_CALL(activationDesc) { INGOT_GIVEN(swish_beta) = INGOT_GIVEN(activationDesc).swish_beta; };
}
