// From picture files to the tensors that an input of a model takes.
#pragma once

#include <ingot/ingot.hpp>

#include "arguments.hpp"

namespace ingot::cli {

/// The files named as JPEG or PNG pictures, sorted. Hidden files and subfolders are passed over.
std::vector<std::string> pictures_in(const std::string& folder);

class PictureBatches {
 public:
  /// Throws unless the input looks like pictures: channels first or last, 1 or 3 of them, with or without a batch axis.
  /// The first of the `shapes` that names the input gives it the sizes that it leaves free.
  PictureBatches(const Value& input, PictureArguments arguments, const std::vector<NamedShapes>& shapes);

  /// How many pictures the input takes. It is 1 if nothing says.
  size_t batch_size() const;

  /// A batch of the files from `first` on. If they run out, it goes on from the start.
  Tensor read(const std::vector<std::string>& files, size_t first) const;

 private:
  Picture prepare(const std::string& file) const;
  Picture fit(Picture picture) const;
  void write(const Picture& picture, float* values) const;

  PictureArguments arguments_;
  DataType type_;
  Shape shape_;
  /// The width is the next axis.
  size_t height_axis_ = 0;
  size_t channel_axis_ = 0;
};

}  // namespace ingot::cli
