#include "call.hpp"

#include <cstdio>
#include <ingot/ingot.hpp>
#include <new>

#include "descriptors.hpp"
#include "handle.hpp"

namespace ingot::cudnn {
namespace {

thread_local const char* function_in_progress = "";
thread_local char last_refusal[1024] = "";

/// Writes a call's arguments into its entry in the log.
class Describer {
 public:
  explicit Describer(LogEntry& entry) : entry_(&entry) {}

  void add(const std::string& name, const Argument& argument) {
    std::visit([&](auto value) { describe(name, value); }, argument.value);
  }

 private:
  template <typename... Parts>
  void line(const std::string& name, const char* type, const Parts&... value) {
    entry_->lines.push_back(joined(name, ": type=", type, "; val=", std::fixed, value..., ';'));
  }

  void field(const std::string& name, const Argument& argument) { add("    " + name, argument); }
  void list(const std::string& name, const Ints& numbers) { line("    " + name, "int", numbers); }

  /// False if there are no fields to follow.
  bool open(const std::string& name, const char* type, const void* descriptor) {
    entry_->lines.push_back(joined(name, ": type=", type, descriptor != nullptr ? ":" : "; val=NULL_PTR;"));
    return descriptor != nullptr;
  }

  void describe(const std::string& name, int value) { line(name, "int", latest_int_ = value); }
  void describe(const std::string& name, size_t value) { line(name, "size_t", value); }
  void describe(const std::string& name, double value) { line(name, "double", value); }

  void describe(const std::string& name, Argument::Enumerator enumerator) {
    const char* text = enumerator.enumeration->name_of(enumerator.value);
    line(name, enumerator.enumeration->type, text != nullptr ? text : "UNKNOWN", " (", enumerator.value, ')');
  }

  void describe(const std::string& name, const void* address) {
    if (address != nullptr && (name.starts_with("alpha") || name.starts_with("beta"))) {
      return line(name, "CUDNN_DATA_FLOAT", *static_cast<const float*>(address));
    }
    entry_->lines.push_back(joined(name, ": addr=", address_text(address), ';'));
  }

  /// In cuDNN's interface a list's length is the last number before it.
  void describe(const std::string& name, const int* numbers) {
    const int count = numbers != nullptr ? std::clamp(latest_int_, 0, CUDNN_DIM_MAX) : 0;
    line(name, "int", Ints(numbers, numbers + count));
  }

  void describe(const std::string& name, cudnnHandle_t handle) {
    entry_->handle = handle;
    const void* stream = handle != nullptr ? handle->stream : nullptr;
    entry_->lines.push_back(joined(name, ": type=cudnnHandle_t; streamId=", address_text(stream), ';'));
  }

  void describe_elements(const Layout& layout) {
    field("dataType", layout.type);
    field("nbDims", layout.rank());
    list("dimA", layout.sizes);
  }

  void describe(const std::string& name, cudnnTensorDescriptor_t tensor) {
    if (!open(name, "cudnnTensorDescriptor_t", tensor)) return;
    describe_elements(*tensor);
    list("strideA", tensor->strides);
  }

  void describe(const std::string& name, cudnnFilterDescriptor_t filter) {
    if (!open(name, "cudnnFilterDescriptor_t", filter)) return;
    describe_elements(*filter);
    field("format", filter->format);
  }

  void describe(const std::string& name, cudnnConvolutionDescriptor_t convolution) {
    if (!open(name, "cudnnConvolutionDescriptor_t", convolution)) return;
    field("mode", convolution->mode);
    field("dataType", convolution->compute_type);
    field("mathType", convolution->math);
    field("arrayLength", static_cast<int>(convolution->pads.size()));
    list("padA", convolution->pads);
    list("strideA", convolution->strides);
    list("dilationA", convolution->dilations);
    field("groupCount", convolution->groups);
  }

  void describe(const std::string& name, cudnnPoolingDescriptor_t pooling) {
    if (!open(name, "cudnnPoolingDescriptor_t", pooling)) return;
    field("mode", pooling->mode);
    field("maxpoolingNanOpt", pooling->nans);
    list("windowDimA", pooling->window);
    list("paddingA", pooling->pads);
    list("strideA", pooling->strides);
  }

  void describe(const std::string& name, cudnnActivationDescriptor_t activation) {
    if (!open(name, "cudnnActivationDescriptor_t", activation)) return;
    field("coef", activation->coefficient);
    field("mode", activation->mode);
    field("reluNanOpt", activation->nans);
  }

  LogEntry* entry_;
  int latest_int_ = 0;
};

cudnnStatus_t status_for(const Error& error) {
  switch (error.status()) {
    case INGOT_ERROR_INVALID: return CUDNN_STATUS_BAD_PARAM;
    case INGOT_ERROR_UNSUPPORTED: return CUDNN_STATUS_NOT_SUPPORTED;
    case INGOT_ERROR_DEVICE: return CUDNN_STATUS_EXECUTION_FAILED;
    case INGOT_ERROR_MEMORY: return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    default: return CUDNN_STATUS_INTERNAL_ERROR;
  }
}

/// The log is an aid, so a lack of memory for it fails no call.
template <typename Write>
void try_to_log(cudnnSeverity_t severity, const Write& write) noexcept {
  try {
    if (is_logged(severity)) write();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

std::string address_text(const void* address) { return address != nullptr ? joined(address) : "NULL"; }

const char* current_function() { return function_in_progress; }

Call::Call(const char* function, const char* names, std::initializer_list<Argument> arguments) noexcept
    : function_(function_in_progress = function) {
  try_to_log(CUDNN_SEV_INFO, [&] {
    LogEntry entry{CUDNN_SEV_INFO, function};
    Describer describer(entry);
    const Argument* argument = arguments.begin();
    for (const std::string& name : split_list(names)) describer.add(name, *argument++);
    write_log(entry);
  });
}

cudnnStatus_t Call::report_exception() const noexcept {
  const auto report = [this](cudnnStatus_t status, const char* reason) {
    std::snprintf(last_refusal, sizeof last_refusal, "%s: %s", function_, reason);
    try_to_log(CUDNN_SEV_ERROR, [&] {
      write_log(
          {CUDNN_SEV_ERROR, function_, {joined("Error: ", name_of(status), "; Reason: ", reason)}, nullptr, status});
    });
    return status;
  };
  try {
    throw;
  } catch (const Refusal& refusal) {
    return report(refusal.status, refusal.what());
  } catch (const Error& error) {
    return report(status_for(error), error.what());
  } catch (const std::bad_alloc&) {
    return report(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED, "the host is out of memory");
  } catch (const std::exception& exception) {
    return report(CUDNN_STATUS_INTERNAL_ERROR, exception.what());
  }
}

}  // namespace ingot::cudnn

const char* cudnnGetErrorString(cudnnStatus_t status) {
  const char* name = ingot::cudnn::enumeration_of(status).name_of(status);
  return name != nullptr ? name : "CUDNN_UNKNOWN_STATUS";
}

void cudnnGetLastErrorString(char* message, size_t max_size) {
  if (message != nullptr) std::snprintf(message, max_size, "%s", ingot::cudnn::last_refusal);
  ingot::cudnn::last_refusal[0] = '\0';
}
