// What steers a build or a load. Programs include <ingot/ingot.hpp>.
#ifndef INGOT_CXX_OPTIONS_HPP
#define INGOT_CXX_OPTIONS_HPP

#include <ingot/generation.h>
#include <ingot/cxx/tensor.hpp>

namespace ingot {
inline namespace v1 {

class Options {
 public:
  using Log = std::function<void(Severity severity, const std::string& message)>;
  /// Returns false to cancel.
  using Progress = std::function<bool(const std::string& stage, int64_t done, int64_t total)>;
  /// Returns one tensor for each input, or none if there are no more batches.
  using Samples = std::function<std::vector<Tensor>(int64_t batch)>;

  Options() : handle_(detail::make(ingot_options_destroy, ingot_options_create)) {}

  Options& device(const std::string& name) { return set(ingot_options_set_device, name.c_str()); }
  Options& threads(int count) { return set(ingot_options_set_threads, count); }
  Options& precision(const std::string& name) { return set(ingot_options_set_precision, name.c_str()); }
  Options& weights(const std::string& name) { return set(ingot_options_set_weights, name.c_str()); }
  Options& tuning(const std::string& level) { return set(ingot_options_set_tuning, level.c_str()); }
  Options& add_target(const std::string& name) { return set(ingot_options_add_target, name.c_str()); }
  Options& shape(const std::string& input, const Shape& sizes, size_t plan = 0) {
    return set(ingot_options_set_shape, plan, input.c_str(), sizes.data(), sizes.size());
  }
  Options& memory_limit(size_t bytes) { return set(ingot_options_set_memory_limit, bytes); }
  /// `user` must outlive the engine and its contexts.
  Options& allocator(ingot_allocate_callback allocate, ingot_release_callback release, void* user) {
    return set(ingot_options_set_allocator, allocate, release, user);
  }
  Options& note(const std::string& text) { return set(ingot_options_set_note, text.c_str()); }
  Options& generation_limits(int64_t max_batch, int64_t step_tokens = 0, int64_t cache_tokens = 0) {
    return set(ingot_options_set_generation_limits, max_batch, step_tokens, cache_tokens);
  }
  Options& replan(bool allowed) { return set(ingot_options_set_replan, allowed ? 1 : 0); }

  Options& calibration_method(const std::string& name) {
    return set(ingot_options_set_calibration_method, name.c_str());
  }
  Options& calibration_cache(const std::string& text) {
    return set(ingot_options_set_calibration_cache, text.data(), text.size());
  }
  Options& range(const std::string& tensor, double largest) {
    return set(ingot_options_set_range, tensor.c_str(), largest);
  }
  Options& default_range(double largest) { return set(ingot_options_set_range, nullptr, largest); }
  Options& pin_precision(const std::string& pattern, const std::string& name) {
    return set(ingot_options_pin_precision, pattern.c_str(), name.c_str());
  }
  Options& max_error(double error) { return set(ingot_options_set_max_error, error); }
  Options& dump_folder(const std::string& path) { return set(ingot_options_set_dump_folder, path.c_str()); }
  Options& max_rewrites(int64_t count) { return set(ingot_options_set_max_rewrites, count); }
  Options& tactics(const std::string& pattern) { return set(ingot_options_set_tactics, pattern.c_str()); }
  Options& samples(Samples read, int64_t batch_count = 0) {
    samples_ = std::make_shared<SampleSource>();
    samples_->read = std::move(read);
    return set(ingot_options_set_samples, samples_->read ? call_samples : nullptr, samples_.get(), batch_count);
  }

  /// What any callback throws comes out of the call that was given these options.
  Options& on_log(Log log) {
    log_ = std::make_shared<Log>(std::move(log));
    return set(ingot_options_set_log_callback, *log_ ? call_log : nullptr, log_.get());
  }
  Options& on_progress(Progress progress) {
    progress_ = std::make_shared<Progress>(std::move(progress));
    return set(ingot_options_set_progress_callback, *progress_ ? call_progress : nullptr, progress_.get());
  }

  ingot_options* handle() const { return handle_.get(); }

 private:
  friend class Context;

  struct SampleSource {
    Samples read;
    std::vector<Tensor> latest;
  };

  template <typename Function, typename... Arguments>
  Options& set(Function function, Arguments... arguments) {
    detail::check(function(handle(), arguments...));
    return *this;
  }

  static void call_log(void* log, Severity severity, const char* message) {
    detail::guarded(false, [&] {
      (*static_cast<Log*>(log))(severity, message);
      return true;
    });
  }
  static int call_progress(void* progress, const char* stage, int64_t done, int64_t total) {
    return detail::guarded(false, [&] { return (*static_cast<Progress*>(progress))(stage, done, total); }) ? 0 : 1;
  }
  static int call_samples(void* user, int64_t batch, const ingot_tensor** inputs, size_t input_count) {
    return detail::guarded(1, [&]() -> int {
      SampleSource& source = *static_cast<SampleSource*>(user);
      source.latest = source.read(batch);
      if (!source.latest.empty() && source.latest.size() != input_count) {
        throw Error(INGOT_ERROR_INVALID, "sample batch " + std::to_string(batch) + " has " +
                                             std::to_string(source.latest.size()) + " tensors, but the network has " +
                                             std::to_string(input_count) + " inputs");
      }
      for (const Tensor& tensor : source.latest) *inputs++ = tensor.handle();
      return 0;
    });
  }

  detail::Owned<ingot_options> handle_;
  std::shared_ptr<SampleSource> samples_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<Progress> progress_;
};

}  // namespace v1
}  // namespace ingot

#endif
