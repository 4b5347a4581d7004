#include "pictures/batches.hpp"

#include <algorithm>
#include <cmath>

#include "files.hpp"
#include "inputs.hpp"
#include "paths.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

bool is_channel_count(int64_t size) { return size == 1 || size == 3; }

double for_channel(const std::vector<double>& values, size_t channel, double fallback) {
  return values.empty() ? fallback : values[std::min(channel, values.size() - 1)];
}

}  // namespace

std::vector<std::string> pictures_in(const std::string& folder) {
  std::vector<std::string> files;
  for (const auto& entry : fs::directory_iterator(as_path(folder))) {
    std::string name = path_text(entry.path().filename());
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const bool is_named = name.ends_with(".jpg") || name.ends_with(".jpeg") || name.ends_with(".png");
    if (is_named && !name.starts_with('.') && !entry.is_directory()) files.push_back(path_text(entry.path()));
  }
  std::ranges::sort(files);
  return files;
}

PictureBatches::PictureBatches(const Value& input, PictureArguments arguments, const std::vector<NamedShapes>& shapes)
    : arguments_(std::move(arguments)), type_(input.type()), shape_(input.shape()) {
  const auto given = std::ranges::find_if(shapes, [&](const NamedShapes& each) { return each.contains(input.name()); });
  if (given != shapes.end()) shape_ = given->at(input.name());
  const auto refuse = [&](const char* reason) {
    fail("input {} is {}[{}], which takes no picture: {}", quote(input.name()), type_name(type_),
         printable(join(input.shape_text())), reason);
  };
  if (shape_.size() != 3 && shape_.size() != 4) refuse("that needs three axes, or four with the batch");
  if (!is_float(type_) && type_ != INGOT_UINT8) refuse("that needs floats or uint8");

  const size_t first = shape_.size() - 3;
  const bool is_channels_last = is_channel_count(shape_.back()) && !is_channel_count(shape_[first]);
  channel_axis_ = is_channels_last ? first + 2 : first;
  height_axis_ = is_channels_last ? first : first + 1;
  int64_t& channels = shape_[channel_axis_];
  if (channels == INGOT_DYNAMIC) channels = 3;
  if (!is_channel_count(channels)) refuse("that needs 1 or 3 channels, before the height and width or after them");
  if (std::ssize(arguments_.mean) > channels || std::ssize(arguments_.deviation) > channels) {
    fail("input {} has one channel, so --mean and --std take one number", quote(input.name()));
  }
  if (type_ == INGOT_UINT8 && (arguments_.divisor || !arguments_.mean.empty() || !arguments_.deviation.empty())) {
    fail("input {} takes a picture's bytes as they are, so leave out --divisor, --mean and --std", quote(input.name()));
  }
}

size_t PictureBatches::batch_size() const { return shape_.size() == 4 ? std::max<int64_t>(shape_[0], 1) : 1; }

Tensor PictureBatches::read(const std::vector<std::string>& files, size_t first) const {
  Tensor batch;
  Shape shape = shape_;
  if (shape.size() == 4) shape[0] = static_cast<int64_t>(batch_size());
  for (size_t index = 0; index < batch_size(); ++index) {
    const std::string& file = files[(first + index) % files.size()];
    const Picture picture = prepare(file);
    shape[height_axis_] = picture.height;
    shape[height_axis_ + 1] = picture.width;
    if (!batch) batch = Tensor(INGOT_FLOAT32, shape);
    if (shape != batch.shape()) fail("{} differs in size from others in its batch: give --shapes", quote(file));
    write(picture, batch.data<float>() + index * picture.bytes.size());
  }
  return type_ == INGOT_FLOAT32 ? batch : batch.convert(type_);
}

Picture PictureBatches::prepare(const std::string& file) const {
  constexpr int64_t most_bytes = int64_t{1} << 30;
  if (file_size(file) > most_bytes) fail("cannot use {}: a picture's file may hold at most 1 GiB", quote(file));
  const std::string contents = read_file(file);
  try {
    Picture picture = decode_picture(contents);
    return fit(shape_[channel_axis_] == 1 ? to_grey(picture) : std::move(picture));
  } catch (const std::runtime_error& error) {
    fail("cannot use {}: {}", quote(file), error.what());
  }
}

Picture PictureBatches::fit(Picture picture) const {
  const auto [resize, number] = arguments_.resize;
  const int64_t rows = picture.height;
  const int64_t columns = picture.width;
  const auto rounded = [](int64_t a, int64_t b) { return std::max<int64_t>((2 * a + b) / (2 * b), 1); };
  // A size that is free keeps the picture's proportions.
  int64_t height = shape_[height_axis_];
  int64_t width = shape_[height_axis_ + 1];
  if (height == INGOT_DYNAMIC) height = width == INGOT_DYNAMIC ? rows : rounded(rows * width, columns);
  if (width == INGOT_DYNAMIC) width = rounded(columns * height, rows);
  const auto scaled = [&](int64_t h, int64_t w) { return resized(std::move(picture), h, w, arguments_.interpolation); };

  const bool is_taller = rows * width > columns * height;
  switch (resize) {
    case Resize::stretch: return scaled(height, width);
    case Resize::pad: {
      const auto padding = static_cast<uint8_t>(number.value_or(114));
      return centred(
          is_taller ? scaled(height, rounded(columns * height, rows)) : scaled(rounded(rows * width, columns), width),
          height, width, padding);
    }
    case Resize::crop: break;
  }
  const bool fixes_width = number ? rows > columns : is_taller;
  const int64_t side = number.value_or(is_taller ? width : height);
  return centred(fixes_width ? scaled(rows * side / columns, side) : scaled(side, columns * side / rows), height, width,
                 0);
}

void PictureBatches::write(const Picture& picture, float* values) const {
  const bool is_planar = channel_axis_ < height_axis_;
  const int64_t pixels = picture.height * picture.width;
  const auto divisor = static_cast<float>(type_ == INGOT_UINT8 ? 1 : arguments_.divisor.value_or(255));
  for (int64_t channel = 0; channel < picture.channels; ++channel) {
    const uint8_t* bytes = picture.bytes.data() + (arguments_.is_bgr ? picture.channels - 1 - channel : channel);
    const auto mean = static_cast<float>(for_channel(arguments_.mean, channel, 0));
    const auto deviation = static_cast<float>(for_channel(arguments_.deviation, channel, 1));
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const float value = static_cast<float>(bytes[pixel * picture.channels]) / divisor;
      values[is_planar ? channel * pixels + pixel : pixel * picture.channels + channel] = (value - mean) / deviation;
    }
  }
}

}  // namespace ingot::cli
