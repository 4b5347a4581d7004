#include <chrono>
#include <cstdlib>
#include <cstring>

#include "activation.hpp"
#include "call.hpp"
#include "handle.hpp"

using namespace ingot::cudnn;

namespace {

/// The descriptors of a convolution, checked against each other.
class Convolution {
 public:
  Convolution(cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc, cudnnConvolutionDescriptor_t convDesc,
              cudnnTensorDescriptor_t yDesc)
      : x_(&INGOT_GIVEN(xDesc)), w_(&INGOT_GIVEN(wDesc)), y_(&INGOT_GIVEN(yDesc)), settings_(&INGOT_GIVEN(convDesc)) {
    require_computable(*x_, "x");
    require_computable(*y_, "y");
    require(x_->type == w_->type, "x is ", name_of(x_->type), ", but w is ", name_of(w_->type));
    const Ints sizes = settings_->output_sizes(*x_, *w_);
    require(y_->sizes == sizes, "the result is ", sizes, ", but y is ", y_->sizes);
    require(sizes[1] % settings_->groups == 0, sizes[1], " filters do not divide into ", settings_->groups, " groups");
    require_support(settings_->compute_type == CUDNN_DATA_FLOAT || settings_->compute_type == CUDNN_DATA_HALF,
                    "a convolution cannot be computed in ", name_of(settings_->compute_type));
  }

  /// In FP32.
  Term result(Formula& formula, const void* x, const void* w) const {
    if (x_->type == CUDNN_DATA_FLOAT && allows_tf32()) formula.allow_tf32();
    const size_t axes = settings_->pads.size();
    const Term image = formula.read_stored(INGOT_OPERAND(x_, x));
    Term filter = formula.read_stored(INGOT_OPERAND(w_, w));
    if (settings_->mode == CUDNN_CONVOLUTION) filter = slice(filter, Ints(axes, -1), Ints(axes, INT64_MIN), -1);
    Ints pads = settings_->pads;
    pads.insert(pads.end(), settings_->pads.begin(), settings_->pads.end());
    return widened(apply("Conv", {image, filter},
                         {{"pads", pads},
                          {"strides", settings_->strides},
                          {"dilations", settings_->dilations},
                          {"group", settings_->groups}}));
  }

  void run(cudnnContext& handle, const void* x, const void* w, void* y, Blend blend = {}) const {
    Formula formula;
    formula.write(result(formula, x, w), INGOT_OPERAND(y_, y), blend);
    handle.run(formula);
  }

  /// In milliseconds. The first run builds the engine, so a later call finds it ready.
  float time(cudnnContext& handle, const void* x, const void* w, void* y) const {
    require_support(!handle.device().is_capturing(handle.stream),
                    "a call cannot be timed while its stream is captured");
    const auto time_runs = [&](int count) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < count; ++i) run(handle, x, w, y);
      handle.device().finish(handle.stream);
      return std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count() / count;
    };
    time_runs(2);
    return time_runs(handle.device().ordinal() < 0 ? 1 : 10);
  }

  float time_on_own_memory(cudnnContext& handle) const {
    const auto borrow = [&](const Layout* layout) {
      auto memory = handle.device().borrow(layout->spanned_bytes(), handle.stream);
      // What a CPU finds in fresh memory may be subnormal numbers, which are slow.
      if (handle.device().ordinal() < 0) std::memset(memory.get(), 0, layout->spanned_bytes());
      return memory;
    };
    return time(handle, borrow(x_).get(), borrow(w_).get(), borrow(y_).get());
  }

  /// Lists every algorithm, as all are the same. The first is the one that cuDNN allows with every activation.
  template <typename Time>
  void list_algorithms(int requestedAlgoCount, int* returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t* perfResults,
                       const Time& measure) const {
    require(requestedAlgoCount > 0, "requestedAlgoCount must be positive, but is ", requestedAlgoCount);
    cudnnConvolutionFwdAlgoPerf_t* results = &INGOT_GIVEN(perfResults);
    int& count = INGOT_GIVEN(returnedAlgoCount) = 0;
    const float milliseconds = measure();
    for (; count < std::min<int>(requestedAlgoCount, CUDNN_CONVOLUTION_FWD_ALGO_COUNT); ++count) {
      const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(count < 2 ? 1 - count : count);
      results[count] = {algorithm, CUDNN_STATUS_SUCCESS, milliseconds, 0, CUDNN_DETERMINISTIC, settings_->math};
    }
  }

 private:
  bool allows_tf32() const {
    if (settings_->math != CUDNN_TENSOR_OP_MATH && settings_->math != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION)
      return false;
    const char* veto = std::getenv("NVIDIA_TF32_OVERRIDE");
    return veto == nullptr || std::string_view(veto) != "0";
  }

  const Layout* x_;
  const Layout* w_;
  const Layout* y_;
  const cudnnConvolutionStruct* settings_;
};

}  // namespace

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return INGOT_CALL(handle) { INGOT_GIVEN(count) = CUDNN_CONVOLUTION_FWD_ALGO_COUNT; };
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                     cudnnFilterDescriptor_t wDesc,
                                                     cudnnConvolutionDescriptor_t convDesc,
                                                     cudnnTensorDescriptor_t yDesc, int requestedAlgoCount,
                                                     int* returnedAlgoCount,
                                                     cudnnConvolutionFwdAlgoPerf_t* perfResults) {
  return INGOT_CALL(handle, xDesc, wDesc, convDesc, yDesc, requestedAlgoCount) {
    INGOT_GIVEN(handle);
    Convolution(xDesc, wDesc, convDesc, yDesc).list_algorithms(requestedAlgoCount, returnedAlgoCount, perfResults, [] {
      return -1.0F;
    });
  };
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                   cudnnFilterDescriptor_t wDesc, cudnnConvolutionDescriptor_t convDesc,
                                                   cudnnTensorDescriptor_t yDesc, int requestedAlgoCount,
                                                   int* returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t* perfResults) {
  return INGOT_CALL(handle, xDesc, wDesc, convDesc, yDesc, requestedAlgoCount) {
    const Convolution convolution(xDesc, wDesc, convDesc, yDesc);
    convolution.list_algorithms(requestedAlgoCount, returnedAlgoCount, perfResults,
                                [&] { return convolution.time_on_own_memory(INGOT_GIVEN(handle)); });
  };
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void* x,
                                                     cudnnFilterDescriptor_t wDesc, const void* w,
                                                     cudnnConvolutionDescriptor_t convDesc,
                                                     cudnnTensorDescriptor_t yDesc, void* y, int requestedAlgoCount,
                                                     int* returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t* perfResults,
                                                     void* workSpace, size_t workSpaceSizeInBytes) {
  return INGOT_CALL(handle, xDesc, x, wDesc, w, convDesc, yDesc, y, requestedAlgoCount, workSpace,
                    workSpaceSizeInBytes) {
    const Convolution convolution(xDesc, wDesc, convDesc, yDesc);
    convolution.list_algorithms(requestedAlgoCount, returnedAlgoCount, perfResults,
                                [&] { return convolution.time(INGOT_GIVEN(handle), x, w, y); });
  };
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                      cudnnFilterDescriptor_t wDesc,
                                                      cudnnConvolutionDescriptor_t convDesc,
                                                      cudnnTensorDescriptor_t yDesc, cudnnConvolutionFwdAlgo_t algo,
                                                      size_t* sizeInBytes) {
  return INGOT_CALL(handle, xDesc, wDesc, convDesc, yDesc, algo) {
    INGOT_GIVEN(handle);
    valid(algo);
    [[maybe_unused]] const Convolution checked(xDesc, wDesc, convDesc, yDesc);
    INGOT_GIVEN(sizeInBytes) = 0;
  };
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t xDesc,
                                      const void* x, cudnnFilterDescriptor_t wDesc, const void* w,
                                      cudnnConvolutionDescriptor_t convDesc, cudnnConvolutionFwdAlgo_t algo,
                                      void* workSpace, size_t workSpaceSizeInBytes, const void* beta,
                                      cudnnTensorDescriptor_t yDesc, void* y) {
  return INGOT_CALL(handle, alpha, xDesc, x, wDesc, w, convDesc, algo, workSpace, workSpaceSizeInBytes, beta, yDesc,
                    y) {
    valid(algo);
    Convolution(xDesc, wDesc, convDesc, yDesc).run(INGOT_GIVEN(handle), x, w, y, blend_of(alpha, beta));
  };
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha1, cudnnTensorDescriptor_t xDesc, const void* x,
    cudnnFilterDescriptor_t wDesc, const void* w, cudnnConvolutionDescriptor_t convDesc, cudnnConvolutionFwdAlgo_t algo,
    void* workSpace, size_t workSpaceSizeInBytes, const void* alpha2, cudnnTensorDescriptor_t zDesc, const void* z,
    cudnnTensorDescriptor_t biasDesc, const void* bias, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t yDesc, void* y) {
  return INGOT_CALL(handle, alpha1, xDesc, x, wDesc, w, convDesc, algo, workSpace, workSpaceSizeInBytes, alpha2, zDesc,
                    z, biasDesc, bias, activationDesc, yDesc, y) {
    valid(algo);
    const auto [product_factor, residual_factor] = blend_of(alpha1, alpha2);
    const Operand output = INGOT_OPERAND(yDesc, y);
    const Operand shift = INGOT_OPERAND(biasDesc, bias);
    require_broadcast(shift, output);
    Formula formula;
    Term sum = formula.scale(Convolution(xDesc, wDesc, convDesc, yDesc).result(formula, x, w), product_factor);
    sum = sum + formula.read(shift);
    if (residual_factor != 0) {
      const Operand residual = INGOT_OPERAND(zDesc, z);
      require_same_sizes(residual, output);
      sum = sum + formula.scale(formula.read(residual), residual_factor);
    }
    formula.write(activated(sum, INGOT_GIVEN(activationDesc)), output);
    INGOT_GIVEN(handle).run(formula);
  };
}
