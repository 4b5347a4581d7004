#include "engine/file/plan_codec.hpp"

#include <utility>

#include "engine/file/graph_codec.hpp"
#include "engine/file/members.hpp"

namespace ingot {
namespace {

using KernelPtr = std::shared_ptr<const Kernel>;

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename T>
concept PlainStruct = std::is_aggregate_v<T>;

class Writer {
 public:
  explicit Writer(BlobTable& blobs) : graphs_(blobs) {}

  std::string finish() { return MessageWriter().bytes(1, graphs_.take_atoms()).bytes(2, list_).take(); }

  template <Number T>
  void write(T value) {
    pack(list_, static_cast<int64_t>(value));
  }

  template <PlainStruct T>
  void write(const T& value) {
    std::apply([this](const auto&... members) { (this->write(members), ...); }, members_of(value));
  }

  template <typename T>
  void write(const std::vector<T>& items) {
    write(items.size());
    for (const T& item : items) write(item);
  }

  template <typename... Cases>
  void write(const std::variant<Cases...>& choice) {
    write(choice.index());
    std::visit([this](const auto& value) { this->write(value); }, choice);
  }

  void write(const std::string& bytes) {
    write(bytes.size());
    list_ += bytes;
  }

  void write(const Bindings& bindings) {
    write(bindings.size());
    for (const auto& [name, value] : bindings) {
      write(name);
      write(value);
    }
  }

  void write(const Dim& dim) { write(graphs_.encode(Shape{dim})); }
  void write(const Op& op) { write(graphs_.encode(op)); }
  void write(const Tensor& tensor) { write(graphs_.encode(tensor)); }

  /// A kernel's number, and the kernel too if no equal one came before.
  void write(const KernelPtr& kernel) {
    std::string outer = std::exchange(list_, {});
    write(*kernel);
    const auto [entry, is_new] = kernels_.emplace(std::exchange(list_, std::move(outer)), kernels_.size());
    write(entry->second);
    if (is_new) list_ += entry->first;
  }

 private:
  GraphEncoder graphs_;
  std::string list_;
  std::unordered_map<std::string, size_t> kernels_;
};

/// Reads a T as `read(As<T>())`, since some have no default value to fill in.
template <typename T>
struct As {};

class Reader {
 public:
  Reader(const FileMessage& message, const Container& container)
      : graphs_(container, message.bytes(1)), list_(message.bytes(2)) {}

  template <Number T>
  T read(As<T> /*type*/) {
    return static_cast<T>(list_.integer());
  }

  template <PlainStruct T>
  T read(As<T> /*type*/) {
    return read_members<T>(As<decltype(members_of(std::declval<T&>()))>());
  }

  template <typename T>
  std::vector<T> read(As<std::vector<T>> /*type*/) {
    std::vector<T> items;
    for (size_t count = list_.count(); count > 0; --count) items.push_back(read(As<T>()));
    return items;
  }

  template <typename... Cases>
  std::variant<Cases...> read(As<std::variant<Cases...>> /*type*/) {
    using Choice = std::variant<Cases...>;
    constexpr std::array readers = {+[](Reader& reader) -> Choice { return reader.read(As<Cases>()); }...};
    const auto index = read(As<size_t>());
    require_well_formed(index < readers.size(), "a plan");
    return readers[index](*this);
  }

  Bindings read(As<Bindings> /*type*/) {
    Bindings bindings;
    for (size_t count = list_.count(); count > 0; --count) {
      const std::string name(list_.bytes());
      bindings[name] = list_.integer();
    }
    return bindings;
  }

  DType read(As<DType> /*type*/) {
    const auto number = read(As<size_t>());
    require_well_formed(number < names_of(DType{}).size() && !names_of(DType{})[number].empty(), "an element type");
    return static_cast<DType>(number);
  }

  std::string read(As<std::string> /*type*/) { return std::string(list_.bytes()); }
  Dim read(As<Dim> /*type*/) { return graphs_.dim(list_.bytes()); }
  Op read(As<Op> /*type*/) { return graphs_.op(list_.bytes()); }
  Tensor read(As<Tensor> /*type*/) { return graphs_.tensor(list_.bytes()); }

  KernelPtr read(As<KernelPtr> /*type*/) {
    const auto number = read(As<size_t>());
    require_well_formed(number <= kernels_.size(), "a kernel");
    if (number == kernels_.size()) kernels_.push_back(std::make_shared<Kernel>(read(As<Kernel>())));
    return kernels_[number];
  }

 private:
  template <typename T, typename... Members>
  T read_members(As<std::tuple<Members&...>> /*members*/) {
    return T{read(As<Members>())...};
  }

  GraphDecoder graphs_;
  PackedReader list_;
  std::vector<KernelPtr> kernels_;
};

}  // namespace

std::string encode_plan_set(const PlanSet& set, BlobTable& blobs) {
  Writer writer(blobs);
  writer.write(set);
  return writer.finish();
}

PlanSet decode_plan_set(std::string_view data, const Container& container) {
  return Reader(FileMessage(data), container).read(As<PlanSet>());
}

}  // namespace ingot
