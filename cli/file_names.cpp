#include "file_names.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "paths.hpp"

namespace ingot::cli {
namespace {

using Names = std::vector<std::string>;

/// "Input-IDs:0" gives " input ids 0 ". A file's name cannot hold all that an input's can.
std::string words_of(const std::string& name) {
  std::string words = " ";
  for (const char letter : name + " ") {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper || (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || (letter & 0x80) != 0) {
      words += is_upper ? static_cast<char>(letter - 'A' + 'a') : letter;
    } else if (words.back() != ' ') {
      words += ' ';
    }
  }
  return words;
}

/// The input that a file's stem is, or else the longest that it mentions; `inputs.size()` if none stands out.
size_t input_mentioned_by(const std::string& stem, const Names& inputs) {
  if (const auto same = std::ranges::find(inputs, stem); same != inputs.end()) return same - inputs.begin();
  size_t best = inputs.size();
  size_t longest = 1;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const std::string words = words_of(inputs[input]);
    if (words.size() < longest || words_of(stem).find(words) == std::string::npos) continue;
    best = words.size() > longest ? input : inputs.size();
    longest = words.size();
  }
  return best;
}

Names stems_of(const Names& files) {
  Names stems;
  for (const std::string& file : files) stems.push_back(path_text(as_path(file).stem()));
  return stems;
}

/// ONNX's test data numbers its files from input_0, even for a model whose first input is named input_1.
std::vector<size_t> inputs_numbered_by(const Names& stems, const Names& inputs) {
  if (stems.size() > inputs.size() || std::ranges::count(inputs, "input_0") > 0) return {};
  Names numbered;
  while (numbered.size() < stems.size()) numbered.push_back("input_" + std::to_string(numbered.size()));
  if (!std::ranges::is_permutation(stems, numbered)) return {};
  std::vector<size_t> positions;
  for (const std::string& stem : stems) positions.push_back(std::ranges::find(numbered, stem) - numbered.begin());
  return positions;
}

}  // namespace

std::vector<size_t> inputs_named_by(const Names& files, const Names& inputs) {
  const Names stems = stems_of(files);
  std::vector<size_t> positions = inputs_numbered_by(stems, inputs);
  if (!positions.empty()) return positions;
  for (const std::string& stem : stems) positions.push_back(input_mentioned_by(stem, inputs));
  const std::set<size_t> distinct(positions.begin(), positions.end());
  return distinct.size() == files.size() && !distinct.contains(inputs.size()) ? positions : std::vector<size_t>();
}

std::vector<size_t> inputs_for_files(const Names& files, const Names& inputs) {
  if (std::vector<size_t> named = inputs_named_by(files, inputs); !named.empty()) return named;
  std::vector<size_t> left(inputs.size());
  std::iota(left.begin(), left.end(), 0);
  std::vector<size_t> positions(files.size(), inputs.size());
  const Names stems = stems_of(files);
  // A mere mention of an input could be chance, when the other files mention none.
  for (size_t file = 0; file < files.size(); ++file) {
    const size_t input = input_mentioned_by(stems[file], inputs);
    const bool is_its_name = input < inputs.size() && words_of(inputs[input]) == words_of(stems[file]);
    if (is_its_name && std::erase(left, input) > 0) positions[file] = input;
  }
  auto next = left.begin();
  for (size_t& position : positions) {
    if (position == inputs.size() && next != left.end()) position = *next++;
  }
  return positions;
}

}  // namespace ingot::cli
