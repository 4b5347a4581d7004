#include "cuda/toolchain/architecture.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace ingot::cuda {

Architecture Architecture::of(int version) {
  struct Limits {
    int version;
    int multiprocessors;
    int shared_kib;
    int shared_kib_per_block;
  };
  static constexpr Limits known[] = {
      {70, 80, 96, 96},     {72, 8, 96, 96},      {75, 40, 64, 64},    {80, 108, 164, 163},
      {86, 68, 100, 99},    {87, 16, 164, 163},   {89, 76, 100, 99},   {90, 132, 228, 227},
      {100, 148, 228, 227}, {103, 148, 228, 227}, {110, 20, 228, 227},
  };
  const auto* found =
      std::find_if(std::begin(known), std::end(known), [&](Limits row) { return row.version == version; });
  const Limits others = version < 70 ? Limits{version, 28, 64, 48} : Limits{version, 70, 100, 99};
  const Limits limits = found == std::end(known) ? others : *found;
  return {version, false, limits.multiprocessors, limits.shared_kib * 1024, limits.shared_kib_per_block * 1024};
}

std::string Architecture::name() const { return text("sm_{}", version); }

bool Architecture::runs_cubins_of(int other) const {
  const auto is_tegra = [](int one) { return std::ranges::count(std::array{53, 62, 72, 87, 101, 110}, one) > 0; };
  return other == version || (other < version && other / 10 == version / 10 && !is_tegra(other) && !is_tegra(version));
}

int parse_architecture(std::string_view name) {
  if (!name.starts_with("sm_")) return 0;
  name.remove_prefix(3);
  if (name.ends_with('a')) name.remove_suffix(1);
  int version = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), version);
  return error == std::errc() && end == name.data() + name.size() && version >= 35 && version < 1000 ? version : 0;
}

std::string cuda_version_name(int version) { return text("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace ingot::cuda
