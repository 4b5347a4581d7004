#include "backends/registry.hpp"

#include <charconv>

#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "plan/reference_device.hpp"

namespace ingot {
namespace {

std::optional<int> gpu_ordinal(std::string_view name) {
  constexpr std::string_view prefix = "cuda:";
  if (name == "cuda") return 0;
  if (!name.starts_with(prefix)) return std::nullopt;
  int ordinal = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + prefix.size(), end, ordinal);
  return error == std::errc() && stop == end && ordinal >= 0 ? std::optional(ordinal) : std::nullopt;
}

std::shared_ptr<Device> open_cpu_instead(const Error& reason, Severity severity, const DeviceOptions& options,
                                         const Log& log) {
  std::shared_ptr<Device> device = cpu::open_device(options.threads, options.memory);
  log.write(severity, "using {}, as no GPU is usable: {}", device->description(), reason.what());
  return device;
}

std::shared_ptr<Device> open_best(const DeviceOptions& options, const Log& log) {
  try {
    std::shared_ptr<Device> device = cuda::open_device(0, options.memory);
    log.write(Severity::info, "using {}", device->description());
    return device;
  } catch (const Error& error) {
    if (error.fault() != Fault::device) throw;
    return open_cpu_instead(error, Severity::info, options, log);
  }
}

}  // namespace

std::shared_ptr<Device> open_device(const DeviceOptions& options, const Log& log) {
  require(options.threads >= 0, "the number of threads must not be negative, but is {}", options.threads);
  require(options.name != "auto" || !options.memory.allocate,
          "an allocator gives one device's memory, so name the device: cuda, cuda:N, cpu or reference");
  if (options.name == "auto") return open_best(options, log);
  if (options.name == "cpu") return cpu::open_device(options.threads, options.memory);
  if (options.name == "reference") return open_reference_device(options.memory);
  if (options.name == "none") return nullptr;
  if (const auto ordinal = gpu_ordinal(options.name)) return cuda::open_device(*ordinal, options.memory);
  fail(Fault::invalid, "there is no device {}: choose auto, cuda, cuda:N, cpu or reference", quote(options.name));
}

std::unique_ptr<Compiler> open_compiler(std::shared_ptr<Device>& device, const DeviceOptions& options, const Log& log) {
  try {
    return device->make_compiler(log);
  } catch (const Error& error) {
    if (error.fault() != Fault::device || options.name != "auto") throw;
    device = open_cpu_instead(error, Severity::warning, options, log);
    return device->make_compiler(log);
  }
}

Target open_target(const std::string& name, const DeviceOptions& options, const Log& log) {
  if (name.starts_with("sm_")) return {nullptr, cuda::make_compiler(name, log)};
  require(name == "cpu" || name == "reference" || name.starts_with("cuda"),
          "there is no target {}: choose a GPU architecture such as sm_86, or cuda, cuda:N, cpu or reference",
          quote(name));
  const std::shared_ptr<Device> device = open_device({name, options.threads, options.memory}, log);
  return {device, device->make_compiler(log)};
}

}  // namespace ingot
