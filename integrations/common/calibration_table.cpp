#include "common/calibration_table.hpp"

#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <iomanip>

#include "common/text.hpp"

namespace ingot::integrations {
namespace {

/// A place in a FlatBuffer. Reading outside the file throws std::out_of_range.
struct FlatPlace {
  std::string_view file;
  size_t offset = 0;

  FlatPlace operator+(int64_t distance) const { return {file, offset + distance}; }

  std::string_view bytes(size_t count) const {
    if (file.substr(offset).size() < count) throw std::out_of_range("FlatBuffer");
    return file.substr(offset, count);
  }
  template <typename Integer>
  int64_t read() const {
    Integer value = 0;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  /// What the reference that is here leads to.
  FlatPlace target() const { return *this + read<uint32_t>(); }
  /// Of the table that is here. Its fields' offsets are in a list, after two sizes.
  FlatPlace field(int index) const {
    const FlatPlace offsets = *this + -read<int32_t>();
    return (*this + (offsets + 4 + 2 * index).read<uint16_t>()).target();
  }
  std::string_view string() const { return (*this + 4).bytes(read<uint32_t>()); }
};

/// The file is a table with one list of pairs of strings: a tensor's name, and its largest magnitude.
std::string from_flatbuffer(std::string_view file) {
  std::string cache = "TRT-8601-MinMaxCalibration\n";
  const FlatPlace pairs = FlatPlace{file}.target().field(0);
  for (int64_t index = 0; index < pairs.read<uint32_t>(); ++index) {
    const FlatPlace pair = (pairs + 4 + 4 * index).target();
    const std::string_view number = pair.field(1).string();
    double range = 0;
    const std::errc error = std::from_chars(number.data(), number.data() + number.size(), range).ec;
    const auto scale = std::bit_cast<uint32_t>(static_cast<float>(std::abs(range) / 127));
    cache += text(pair.field(0).string(), ": ", std::hex, std::setfill('0'), std::setw(8), scale, '\n');
    // Pairs that share their strings could otherwise make a small file fill the memory.
    if (error != std::errc() || cache.size() > 2 * file.size()) throw std::out_of_range("FlatBuffer");
  }
  return cache;
}

}  // namespace

std::string read_calibration_table(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream || !is_regular_file(path)) fail("cannot read the calibration table ", path);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  try {
    return file.starts_with("TRT-") || file.starts_with("\xEF\xBB\xBF") ? file : from_flatbuffer(file);
  } catch (const std::out_of_range&) {
    fail(path, " is neither TensorRT's calibration cache nor onnxruntime's calibration.flatbuffers");
  }
}

}  // namespace ingot::integrations
