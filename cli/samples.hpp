#pragma once

#include <deque>

#include "arrays/stream.hpp"
#include "pictures/batches.hpp"

namespace ingot::cli {

/// From --calibration to batches of inputs. It holds one batch at a time, however large the files are.
class SampleFiles {
 public:
  /// Each path is a .npy, .npz or .pb file, a picture, or a folder of them. Reads every array's header, to find
  /// mistakes early.
  SampleFiles(const std::vector<std::string>& paths, std::vector<Value> inputs, const Arguments& arguments);

  int64_t batch_count() const { return batch_count_; }

  /// One tensor for each input, or none after the last batch.
  std::vector<Tensor> next();

 private:
  struct Array {
    std::string path;
    std::string name;
    ArrayStream stream;
    /// The shape of each batch's part, though the last may have fewer rows.
    Shape piece;
    int64_t pieces = 1;
    /// An array that has only one piece serves every batch.
    Tensor latest;
  };

  /// An array for each input.
  struct Set {
    std::vector<Array> arrays;
    int64_t batches = 1;
    int64_t done = 0;
  };

  using Files = std::vector<std::string>;

  void add_folder(const std::string& folder);
  /// Files that are named after the inputs, one each, are read together.
  void add_files(const Files& files);
  void batch_pictures(const Arguments& arguments);
  std::deque<Set> open(const Files& files) const;
  Set make_set(std::vector<Array> arrays) const;
  static std::vector<Array> arrays_in(const std::string& path);

  std::vector<Value> inputs_;
  /// Files that are read together.
  std::deque<Files> waiting_;
  std::deque<Set> open_;
  /// They come before the arrays.
  Files pictures_;
  size_t pictures_read_ = 0;
  std::optional<PictureBatches> picture_batches_;
  int64_t batch_count_ = 0;
};

}  // namespace ingot::cli
