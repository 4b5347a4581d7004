// Stands in for libFuzzer: `ingot_fuzz -runs=N FOLDER` tries the folder's files, and then N damaged copies of them,
// which are the same every time. The one being tried is in the file "last-input".
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <vector>

#include "files.hpp"
#include "readers.hpp"

namespace {

void try_input(const std::string& file) {
  std::ofstream("last-input", std::ios::binary) << file;
  LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(file.data()), file.size());
}

void damage(std::string& file, std::mt19937& random) {
  if (file.empty()) return;
  const size_t place = random() % file.size();
  switch (random() % 8) {
    case 0: file.erase(place, 1 + random() % 8); break;
    case 1: file.insert(place, file.substr(random() % file.size(), random() % 16)); break;
    case 2: file[place] = "\x00\x01\x7F\xFF"[random() % 4]; break;
    case 3: file[place] = file[random() % file.size()]; break;
    default: file[place] = static_cast<char>(file[place] ^ 1 << random() % 8);
  }
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) return 2;
  std::vector<std::string> seeds;
  for (const auto& entry : std::filesystem::directory_iterator(words[2])) {
    seeds.push_back(ingot::cli::read_file(entry.path()));
  }
  std::ranges::sort(seeds);
  std::ranges::for_each(seeds, try_input);

  std::mt19937 random(0);
  for (int runs = std::stoi(std::string(words[1]).substr(sizeof "-runs")); runs > 0; --runs) {
    std::string file = seeds.at(runs % seeds.size());
    for (auto changes = 1 + random() % 3; changes > 0; --changes) damage(file, random);
    try_input(file);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
