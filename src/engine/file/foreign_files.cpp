#include <algorithm>
#include <array>

#include "engine/engine.hpp"

namespace ingot {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view head, size_t offset, std::string_view mark) {
  return offset <= head.size() && head.substr(offset).starts_with(mark);
}

bool holds(std::string_view head, std::string_view mark) { return head.find(mark) != std::string_view::npos; }

bool is_printable(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

/// Bare, or behind the length and the JSON that Ultralytics puts first.
bool is_tensorrt_plan(std::string_view head) {
  const auto starts_at = [&](size_t offset) { return has_at(head, offset, "ptrt") || has_at(head, offset, "ftrt"); };
  if (!has_at(head, 2, "\0\0{"sv)) return starts_at(0);
  return starts_at(4 + static_cast<uint8_t>(head[0]) + 256 * static_cast<uint8_t>(head[1]));
}

bool is_pytorch(std::string_view head) {
  const bool is_archive = head.starts_with("PK\3\4") && (holds(head, "data.pkl") || holds(head, "/data/"));
  return is_archive || head.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46");
}

/// A NetParameter message: its name if it has one, then layers (fields 100 or 2) or inputs (3).
bool is_caffe_weights(std::string_view head) {
  if (head.size() < 2 || head[0] != '\x0a') return head.starts_with("\xa2\x06");
  const size_t length = static_cast<uint8_t>(head[1]);
  const auto follows = [&](std::string_view tag) { return has_at(head, 2 + length, tag); };
  return is_printable(head.substr(2, length)) && (follows("\xa2\x06") || follows("\x12") || follows("\x1a"));
}

bool is_caffe(std::string_view head) {
  const bool is_text = !holds(head, "\0"sv) && (holds(head, "\nlayer {") || holds(head, "\nlayers {"));
  return is_text || is_caffe_weights(head);
}

struct ForeignKind {
  bool (*matches)(std::string_view head);
  std::string_view explanation;
};

constexpr auto foreign_kinds = std::to_array<ForeignKind>({
    {[](std::string_view head) { return head.starts_with("version https://git-lfs"); },
     "a Git LFS pointer, not the file itself: run `git lfs pull` in its repository, or download the file directly"},
    {is_tensorrt_plan,
     "a TensorRT plan, which only the TensorRT that made it can read: give Ingot the ONNX model that it was built "
     "from"},
    {is_pytorch, "a PyTorch file: load it in PyTorch and export it with torch.onnx.export"},
    // In ONNX, field 2 is a string.
    {[](std::string_view head) { return head.starts_with("\x08\x01\x10"); },
     "a UFF model: convert the TensorFlow model that it came from to ONNX, with tf2onnx"},
    {is_caffe, "a Caffe model: convert it to ONNX, with caffe2onnx for example"},
    {[](std::string_view head) { return has_at(head, 4, "TFL3"); },
     "a TensorFlow Lite model: convert it to ONNX, with tf2onnx"},
    {[](std::string_view head) { return head.starts_with("\x89HDF"); },
     "an HDF5 file, such as Keras saves: convert the model to ONNX, with tf2onnx"},
    {[](std::string_view head) { return head.starts_with("GGUF") || has_at(head, 4, "\0\0\0\0{\""sv); },
     "a GGUF or safetensors file, which holds weights but no graph: export the model to ONNX"},
    {[](std::string_view head) { return head.starts_with("\x93NUMPY"); },
     "a NumPy array, not a model: pass it as an input"},
    {[](std::string_view head) { return head.starts_with("PK\3\4") || head.starts_with("\x1f\x8b"); },
     "a compressed archive: unpack it and use the .onnx file inside"},
    {[](std::string_view head) {
       return head.starts_with("<!DOCTYPE") || head.starts_with("<!doctype") || head.starts_with("<html");
     },
     "a web page, not a model: download it again by its direct link (on Hugging Face, /resolve/ in place of /blob/)"},
});

}  // namespace

std::string explain_foreign_file(std::span<const std::byte> file) {
  std::string_view head(reinterpret_cast<const char*>(file.data()), std::min(file.size(), identifying_bytes));
  for (const ForeignKind& kind : foreign_kinds) {
    if (kind.matches(head)) return std::string(kind.explanation);
  }
  return {};
}

}  // namespace ingot
