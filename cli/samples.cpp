#include "samples.hpp"

#include <algorithm>

#include "arrays/npy.hpp"
#include "arrays/zip.hpp"
#include "file_names.hpp"
#include "files.hpp"
#include "inputs.hpp"
#include "paths.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

/// For an input that takes any number.
constexpr int64_t samples_per_batch = 8;

template <typename Work>
auto reading(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    fail("cannot use {}: {}", quote(path), error.what());
  }
}

/// How an array is cut for an input: the shape of a piece, and how many there are.
std::pair<Shape, int64_t> cut_for(Shape shape, const Shape& wanted) {
  if (shape.size() == wanted.size() + 1) return {{shape.begin() + 1, shape.end()}, shape[0]};
  if (shape.size() + 1 == wanted.size()) shape.insert(shape.begin(), 1);
  if (shape.size() != wanted.size() || shape.empty() || wanted[0] == 0 || shape[0] <= wanted[0]) return {shape, 1};
  const bool is_dynamic = wanted[0] == INGOT_DYNAMIC;
  const int64_t rows = std::exchange(shape[0], is_dynamic ? std::min(shape[0], samples_per_batch) : wanted[0]);
  return {shape, rows == 0 ? 1 : (is_dynamic ? rows - 1 + shape[0] : rows) / shape[0]};
}

}  // namespace

SampleFiles::SampleFiles(const std::vector<std::string>& paths, std::vector<Value> inputs, const Arguments& arguments)
    : inputs_(std::move(inputs)) {
  Files files;
  for (const std::string& path : paths) {
    if (std::error_code ignored; fs::is_directory(as_path(path), ignored)) {
      add_files(std::exchange(files, {}));
      add_folder(path);
    } else {
      (is_picture(Contents::of_file(path).start()) ? pictures_ : files).push_back(path);
    }
  }
  add_files(files);
  if (!pictures_.empty()) batch_pictures(arguments);
  for (const Files& files : waiting_) {
    for (const Set& set : open(files)) batch_count_ += set.batches;
  }
  if (batch_count_ == 0) fail("there are no samples in {}: its arrays are empty", quote(paths.front()));
}

void SampleFiles::add_folder(const std::string& folder) {
  Files files;
  for (const Value& input : inputs_) files.push_back(text("{}/{}.npy", folder, input.name()));
  const auto is_plain_name = [](const Value& input) { return input.name().find_first_of("/\\") == std::string::npos; };
  if (inputs_.size() > 1 && std::ranges::all_of(inputs_, is_plain_name) && std::ranges::all_of(files, exists)) {
    return waiting_.push_back(files);
  }
  files.clear();
  for (const auto& entry : fs::directory_iterator(as_path(folder))) {
    const std::string name = path_text(entry.path().filename());
    const bool is_array = name.ends_with(".npy") || name.ends_with(".npz") || name.ends_with(".pb");
    if (is_array && !name.starts_with('.')) files.push_back(path_text(entry.path()));
  }
  // Arrays are what the model takes, so pictures beside them are only their sources.
  const Files pictures = files.empty() ? pictures_in(folder) : Files();
  if (files.empty() && pictures.empty()) {
    fail("the folder {} holds no .npy, .npz or .pb files, and no JPEG or PNG pictures; subfolders are not searched",
         quote(folder));
  }
  pictures_.insert(pictures_.end(), pictures.begin(), pictures.end());
  std::ranges::sort(files);
  add_files(files);
}

void SampleFiles::add_files(const Files& files) {
  std::vector<std::string> names;
  for (const Value& input : inputs_) names.push_back(input.name());
  const auto holds_one_array = [](const std::string& file) { return arrays_in(file).size() == 1; };
  const std::vector<size_t> positions = inputs_named_by(files, names);
  if (names.size() < 2 || positions.size() != names.size() || !std::ranges::all_of(files, holds_one_array)) {
    for (const std::string& file : files) waiting_.push_back({file});
    return;
  }
  Files& together = waiting_.emplace_back(files.size());
  for (size_t i = 0; i < files.size(); ++i) together[positions[i]] = files[i];
}

void SampleFiles::batch_pictures(const Arguments& arguments) {
  if (inputs_.size() != 1) {
    fail("pictures calibrate a model with one input, but this one has {}: save arrays for all of them with numpy.savez",
         inputs_.size());
  }
  const size_t batch_size = picture_batches_.emplace(inputs_[0], arguments.pictures, arguments.shapes).batch_size();
  batch_count_ += static_cast<int64_t>((pictures_.size() + batch_size - 1) / batch_size);
}

std::vector<SampleFiles::Array> SampleFiles::arrays_in(const std::string& path) {
  const Contents file = Contents::of_file(path);
  const std::string start = file.start();
  std::vector<Array> arrays;
  if (!is_npy(start) && !is_zip(start)) return {{path, "", stream_of(read_arrays({path}).front().tensor)}};
  reading(path, [&] {
    if (is_npy(start)) return arrays.push_back({path, "", open_npy(file.reader(0, file.size()))});
    for (ZipMember& member : open_zip(file, ".npy")) {
      arrays.push_back({path, member.name.substr(0, member.name.rfind('.')), open_npy(std::move(member.read))});
    }
    if (arrays.empty()) fail("the archive holds no NumPy arrays; save them with numpy.savez");
  });
  return arrays;
}

std::deque<SampleFiles::Set> SampleFiles::open(const Files& files) const {
  std::vector<Array> arrays;
  for (const std::string& file : files) std::ranges::move(arrays_in(file), std::back_inserter(arrays));
  std::vector<Array> named;
  for (const Value& input : inputs_) {
    if (const auto found = std::ranges::find(arrays, input.name(), &Array::name); found != arrays.end()) {
      named.push_back(*found);
    }
  }
  if (named.size() == inputs_.size()) return {make_set(std::move(named))};

  std::deque<Set> sets;
  const auto is_unnamed = [](const Array& array) { return array.name.empty() || array.name.starts_with("arr_"); };
  if (inputs_.size() == 1) {
    for (Array& array : arrays) sets.push_back(make_set({std::move(array)}));
  } else if (arrays.size() == inputs_.size() && std::ranges::all_of(arrays, is_unnamed)) {
    sets.push_back(make_set(std::move(arrays)));
  } else {
    std::vector<std::string> names;
    for (const Value& input : inputs_) names.push_back(quote(input.name()));
    fail("cannot use {}: it needs an array for each of the inputs {}; save them under those names with numpy.savez",
         quote(files.front()), join(names));
  }
  return sets;
}

SampleFiles::Set SampleFiles::make_set(std::vector<Array> arrays) const {
  int64_t batches = 1;
  bool agree = true;
  for (size_t input = 0; input < arrays.size(); ++input) {
    Array& array = arrays[input];
    std::tie(array.piece, array.pieces) = cut_for(array.stream.shape, inputs_[input].shape());
    if (array.pieces == 1) continue;
    agree = agree && (batches == 1 || batches == array.pieces);
    batches = array.pieces;
  }
  if (agree) return {std::move(arrays), batches};
  // Then the first axes do not count samples.
  for (Array& array : arrays) std::tie(array.piece, array.pieces) = std::pair(array.stream.shape, 1);
  return {std::move(arrays)};
}

std::vector<Tensor> SampleFiles::next() {
  if (pictures_read_ < pictures_.size()) {
    const size_t first = std::exchange(pictures_read_, pictures_read_ + picture_batches_->batch_size());
    return {picture_batches_->read(pictures_, first)};
  }
  while (open_.empty() || open_.front().done == open_.front().batches) {
    if (!open_.empty()) {
      open_.pop_front();
    } else if (waiting_.empty()) {
      return {};
    } else {
      open_ = open(waiting_.front());
      waiting_.pop_front();
    }
  }
  Set& set = open_.front();
  std::vector<GivenArray> given;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    Array& array = set.arrays[input];
    if (set.done < array.pieces) {
      Shape shape = array.piece;
      const bool is_cut = array.pieces > 1 && shape.size() == array.stream.shape.size();
      if (is_cut) shape[0] = std::min(shape[0], array.stream.shape[0] - set.done * shape[0]);
      array.latest = reading(array.path, [&] {
        const Tensor piece = array.stream.read(shape);
        // Converted here, or each batch would bring its own note.
        const DataType type = inputs_[input].type();
        return piece.type() != type && is_float(piece.type()) == is_float(type) ? piece.convert(type) : piece;
      });
    }
    given.push_back({array.latest, array.path, inputs_[input].name()});
  }
  ++set.done;
  return match_inputs(given, inputs_);
}

}  // namespace ingot::cli
