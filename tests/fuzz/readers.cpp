// Every reader of files that come from outside.
#include "readers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "arrays/npy.hpp"
#include "arrays/zip.hpp"
#include "doctor/elf.hpp"
#include "pictures/picture.hpp"

namespace {

/// It is planned but not loaded, since a valid model may take any time to run.
void read_onnx(std::string_view file) {
  ingot::Network network;
  network.parse_memory(file.data(), file.size());
  network.describe();
  ingot::Engine::build(network, ingot::Options().add_target("cpu")).describe();
}

/// Mends the checksums and sizes of docs/internals/engine-file.md, or no change would get past them.
std::string resealed(std::string file) {
  constexpr size_t header = 48;
  constexpr size_t entry = 24;
  if (file.size() < header) return file;
  const auto word = [&](size_t place) {
    uint64_t value = 0;
    std::memcpy(&value, &file[place], sizeof value);
    return value;
  };
  const auto seal = [&](size_t place, uint64_t start, uint64_t size) {
    if (start > file.size() || size > file.size() - start) return;
    const uint64_t checksum = XXH3_64bits(file.data() + start, size);
    std::memcpy(&file[place], &checksum, sizeof checksum);
  };
  const uint64_t table = (word(8) >> 32) * entry;
  for (size_t place = header; place + entry <= std::min<uint64_t>(header + table, file.size()); place += entry) {
    seal(place + 16, word(place), word(place + 8));
  }
  seal(32, header, table + word(24));
  seal(40, 0, 40);
  return file;
}

void read_engine(std::string_view damaged) {
  const std::string file = resealed(std::string(damaged));
  const ingot::Engine engine = ingot::Engine::load_memory(file.data(), file.size(), ingot::Options().device("none"));
  engine.describe();
  engine.rebuild(ingot::Options().add_target("cpu"));
}

/// As `--input` and `--calibration` do.
void read_numpy(std::string_view file) {
  if (ingot::cli::is_zip(file)) {
    for (const auto& member : ingot::cli::open_zip(ingot::cli::Contents::in_memory(file), ".npy")) {
      ingot::cli::parse_npy(member.read(UINT64_MAX));
    }
  } else if (ingot::cli::is_npy(file)) {
    ingot::cli::parse_npy(file);
    ingot::cli::ArrayStream samples =
        ingot::cli::open_npy(ingot::cli::Contents::in_memory(file).reader(0, file.size()));
    samples.read(samples.shape);
  } else {
    ingot::Tensor::from_onnx(file.data(), file.size()).to_onnx();
  }
}

void read_picture(std::string_view file) { ingot::cli::decode_picture(file); }

void read_safetensors(std::string_view file) {
  static const ingot::Engine engine = [] {
    ingot::Network network;
    network.add_output("y", network.add_weight("w", ingot::Tensor::of<float>({2, 3}, std::vector<float>(6))));
    return ingot::Engine::build(network, ingot::Options().device("cpu"));
  }();
  engine.refit_memory(file.data(), file.size());
}

void read_calibration(std::string_view file) { ingot::Options().calibration_cache(std::string(file)); }

void read_elf(std::string_view file) {
  static const int descriptor = memfd_create("elf", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, file.data(), file.size(), 0) != std::ssize(file))
    std::abort();
  ingot::cli::read_elf("/proc/self/fd/" + std::to_string(descriptor));
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto read = [] {
    const std::map<std::string, void (*)(std::string_view)> readers = {
        {"onnx", read_onnx},       {"engine", read_engine},           {"numpy", read_numpy},
        {"picture", read_picture}, {"safetensors", read_safetensors}, {"calibration", read_calibration},
        {"elf", read_elf}};
    const char* name = std::getenv("INGOT_FUZZ_READER");
    return readers.at(name != nullptr ? name : "onnx");
  }();
  try {
    read({reinterpret_cast<const char*>(data), size});
  } catch (const ingot::Error& error) {
    if (error.status() != INGOT_ERROR_INTERNAL) return 0;
    std::fprintf(stderr, "%s\n", error.what());
    std::abort();
  } catch (const std::runtime_error&) {
    return 0;
  }
  return 0;
}
