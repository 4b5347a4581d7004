#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <span>

#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

/// A creator of either family, as one of V2 plugins. Programs may be compiled without RTTI.
std::shared_ptr<IPluginCreator> as_v2(IPluginCreatorInterface& given) {
  if (or_empty(given.getInterfaceInfo().kind).ends_with("V3ONE")) {
    return adapt_creator(static_cast<IPluginCreatorV3One&>(given));
  }
  return {static_cast<IPluginCreator*>(&given), [](IPluginCreator*) {}};
}

class Registry final : public IPluginRegistry {
 public:
  struct Entry {
    std::string type;
    std::string version;
    std::string space;
    IPluginCreatorInterface* given = nullptr;
    std::shared_ptr<IPluginCreator> creator;

    bool is_v2() const { return creator.get() == given; }
  };

  bool registerCreator(IPluginCreatorInterface& given, const char* space) noexcept override {
    const std::lock_guard lock(mutex_);
    if (!add(given, space)) return false;
    register_plugin_operator(entries_.back().type);
    return true;
  }

  bool add(IPluginCreatorInterface& given, const char* space) {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<IPluginCreator> creator = as_v2(given);
    const Entry entry = {or_empty(creator->getPluginName()), or_empty(creator->getPluginVersion()), or_empty(space),
                         &given, creator};
    if (entry.type.empty() || find(entry.type, entry.version, entry.space).given) return false;
    // A creator may keep the pointer.
    creator->setPluginNamespace(spaces_.emplace_back(entry.space).c_str());
    entries_.push_back(entry);
    list_creators();
    return true;
  }

  bool deregisterCreator(const IPluginCreatorInterface& creator) noexcept override {
    const std::lock_guard lock(mutex_);
    const bool was_there = std::erase_if(entries_, [&](const Entry& entry) { return entry.given == &creator; }) > 0;
    list_creators();
    return was_there;
  }

  IPluginCreatorInterface* getCreator(const char* type, const char* version, const char* space) noexcept override {
    return find(or_empty(type), or_empty(version), or_empty(space)).given;
  }

  IPluginCreator* getPluginCreator(const char* type, const char* version, const char* space) noexcept override {
    const Entry entry = find(or_empty(type), or_empty(version), or_empty(space));
    return entry.is_v2() ? entry.creator.get() : nullptr;
  }

  IPluginCreatorInterface* const* getAllCreators(int32_t* count) const noexcept override { return give(all_, count); }
  IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept override { return give(of_v2_, count); }

  PluginLibraryHandle loadLibrary(const char* path) noexcept override {
    void* library = path ? dlopen(path, RTLD_NOW) : nullptr;
    if (!library) {
      if (mErrorRecorder) mErrorRecorder->reportError(ErrorCode::kINVALID_ARGUMENT, or_empty(dlerror()).c_str());
      return nullptr;
    }
    register_listed<IPluginCreatorInterface>(dlsym(library, "getCreators"));
    register_listed<IPluginCreator>(dlsym(library, "getPluginCreators"));
    return library;
  }

  /// With no namespace, any will do. It is empty if there is none.
  Entry find(const std::string& type, const std::string& version, const std::optional<std::string>& space) const {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.type == type && entry.version == version && (!space || entry.space == *space);
    });
    return found == entries_.end() ? Entry() : *found;
  }

 private:
  template <typename Creator>
  void register_listed(void* function) {
    if (!function) return;
    int32_t count = 0;
    Creator* const* creators = reinterpret_cast<Creator* const* (*)(int32_t&)>(function)(count);
    for (Creator* creator : std::span(creators, count))
      registerCreator(*creator, as_v2(*creator)->getPluginNamespace());
  }

  void list_creators() {
    all_.clear();
    of_v2_.clear();
    for (const Entry& entry : entries_) {
      all_.push_back(entry.given);
      if (entry.is_v2()) of_v2_.push_back(entry.creator.get());
    }
  }

  template <typename Creator>
  Creator* const* give(const std::vector<Creator*>& creators, int32_t* count) const {
    const std::lock_guard lock(mutex_);
    if (count) *count = static_cast<int32_t>(creators.size());
    return creators.data();
  }

  mutable std::recursive_mutex mutex_;
  std::vector<Entry> entries_;
  std::deque<std::string> spaces_;
  std::vector<IPluginCreatorInterface*> all_;
  std::vector<IPluginCreator*> of_v2_;
};

/// Creators come and go with static objects, so it is made at its first use and never destroyed.
Registry& registry() {
  static Registry& only = *new Registry;
  return only;
}

}  // namespace

IPluginCreator* find_creator(const std::string& type, const std::string& version, const std::string& space) {
  IPluginCreator* exact = registry().find(type, version, space).creator.get();
  return exact ? exact : registry().find(type, version, std::nullopt).creator.get();
}

void register_stock_creator(IPluginCreatorInterface& creator, const char* space) { registry().add(creator, space); }

}  // namespace nvinfer1::library

nvinfer1::IPluginRegistry* getPluginRegistry() noexcept { return &nvinfer1::library::registry(); }
