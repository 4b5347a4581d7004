#include <dlfcn.h>

#include <algorithm>
#include <mutex>

#include "plugins.hpp"

namespace nvinfer1::library {
namespace {

class Registry final : public IPluginRegistry {
 public:
  bool registerCreator(IPluginCreator& creator, const char* space) noexcept override {
    const std::lock_guard lock(mutex_);
    const Identity identity = {or_empty(creator.getPluginName()), or_empty(creator.getPluginVersion()),
                               or_empty(space)};
    if (identity.type.empty() || std::ranges::count(identities_, identity) > 0) return false;
    // A creator may keep the pointer.
    creator.setPluginNamespace(spaces_.emplace_back(identity.space).c_str());
    identities_.push_back(identity);
    creators_.push_back(&creator);
    register_plugin_operator(identity.type);
    return true;
  }

  bool deregisterCreator(const IPluginCreator& creator) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(creators_, &creator);
    if (found == creators_.end()) return false;
    identities_.erase(identities_.begin() + (found - creators_.begin()));
    creators_.erase(found);
    return true;
  }

  IPluginCreator* getPluginCreator(const char* type, const char* version, const char* space) noexcept override {
    return find(or_empty(type), or_empty(version), or_empty(space));
  }

  IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept override {
    const std::lock_guard lock(mutex_);
    if (count) *count = static_cast<int32_t>(creators_.size());
    return creators_.data();
  }

  PluginLibraryHandle loadLibrary(const char* path) noexcept override {
    void* library = path ? dlopen(path, RTLD_NOW) : nullptr;
    if (!library) {
      if (mErrorRecorder) mErrorRecorder->reportError(ErrorCode::kINVALID_ARGUMENT, or_empty(dlerror()).c_str());
      return nullptr;
    }
    using List = IPluginCreator* const* (*)(int32_t& count);
    if (const auto list = reinterpret_cast<List>(dlsym(library, "getPluginCreators"))) {
      int32_t count = 0;
      IPluginCreator* const* creators = list(count);
      for (int32_t index = 0; index < count; ++index)
        registerCreator(*creators[index], creators[index]->getPluginNamespace());
    }
    return library;
  }

  /// With no namespace, any will do.
  IPluginCreator* find(const std::string& type, const std::string& version,
                       const std::optional<std::string>& space) const {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        identities_, [&](const Identity& each) { return each == Identity{type, version, space.value_or(each.space)}; });
    return found == identities_.end() ? nullptr : creators_[found - identities_.begin()];
  }

 private:
  struct Identity {
    std::string type;
    std::string version;
    std::string space;

    bool operator==(const Identity&) const = default;
  };

  mutable std::mutex mutex_;
  /// Side by side.
  std::vector<IPluginCreator*> creators_;
  std::vector<Identity> identities_;
  std::deque<std::string> spaces_;
};

/// Creators come and go with static objects, so it is made at its first use and never destroyed.
Registry& registry() {
  static Registry& only = *new Registry;
  return only;
}

}  // namespace

IPluginCreator* find_creator(const std::string& type, const std::string& version, const std::string& space) {
  IPluginCreator* exact = registry().find(type, version, space);
  return exact ? exact : registry().find(type, version, std::nullopt);
}

}  // namespace nvinfer1::library

nvinfer1::IPluginRegistry* getPluginRegistry() noexcept { return &nvinfer1::library::registry(); }
