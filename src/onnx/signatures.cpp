#include "onnx/signatures.hpp"

#include <sstream>

namespace ingot::onnx {
namespace {

// A line has an operator and an opset, and then "deprecated" or:
// - the least number of inputs, and the least and the most of outputs;
// - each input's element types as a hexadecimal mask, with ? if it is optional and * if it is variadic;
// - each attribute as name:type, with ! if it is required.
constexpr const char* signature_lines =
#include "onnx/signatures.inc"
    ;

Signature read_signature(std::istream& words) {
  Signature signature;
  signature.deprecated = !(words >> signature.least_inputs >> signature.least_outputs >> signature.most_outputs);
  for (std::string word; words >> word;) {
    if (const size_t colon = word.find(':'); colon != std::string::npos) {
      signature.attributes[word.substr(0, colon)] = {std::stoi(word.substr(colon + 1)), word.ends_with('!')};
    } else {
      signature.inputs.push_back({std::stoull(word, nullptr, 16), word.ends_with('?'), word.ends_with('*')});
    }
  }
  return signature;
}

}  // namespace

const std::map<int64_t, Signature>& signatures_of(const std::string& type) {
  static const auto table = [] {
    std::map<std::string, std::map<int64_t, Signature>> signatures = {{"", {}}};
    std::istringstream lines(signature_lines);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::string name;
      int64_t opset = 0;
      words >> name >> opset;
      signatures[name][opset] = read_signature(words);
    }
    return signatures;
  }();
  const auto found = table.find(type);
  return found == table.end() ? table.at("") : found->second;
}

}  // namespace ingot::onnx
