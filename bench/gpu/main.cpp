#include <cstdio>
#include <sstream>

#include "base/error.hpp"
#include "measurements.hpp"

namespace ingot::bench {
namespace {

Ints parse_batches(const std::string& list) {
  Ints batches;
  std::istringstream words(list);
  for (std::string word; std::getline(words, word, ',');) batches.push_back(std::stoll(word));
  require(!batches.empty(), "expected batch sizes such as 1,8,128");
  return batches;
}

void measure(const std::vector<std::string>& words) {
  if (words.size() == 1 && words[0] == "bandwidth") return measure_bandwidth();
  require(words.size() == 4 && words[0] == "engine",
          "expected `bandwidth`, or `engine MODEL.onnx TUNED_BATCHES BATCHES_BETWEEN`");
  measure_engine_costs(words[1], parse_batches(words[2]), parse_batches(words[3]));
}

}  // namespace
}  // namespace ingot::bench

int main(int count, char** words) {
  try {
    ingot::bench::measure({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
