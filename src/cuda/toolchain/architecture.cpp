#include "cuda/toolchain/architecture.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

#include "base/text.hpp"

namespace ingot::cuda {

namespace {

constexpr Features turing = {.mma = true};
constexpr Features ampere = {.mma = true, .bf16_and_tf32 = true, .cp_async = true};
constexpr Features hopper = {true, true, true, /*dependent_launch=*/true, /*clusters=*/true, /*wgmma=*/true};
constexpr Features blackwell = {true, true, true, /*dependent_launch=*/true, /*clusters=*/true};
constexpr Features small_blackwell = {true, true, true, /*dependent_launch=*/true};

struct Card {
  int version;
  Features features;
  int shared_kib, shared_kib_per_block;
  int multiprocessors;
  double megahertz, gigabytes_per_second, l2_mib;
};

/// The limits are those of the CUDA programming guide's table of compute capabilities, and the rest is from data
/// sheets.
// clang-format off
constexpr Card cards[] = {
    {  0, {},               64,  48,  28, 1480,  484, 2.75},  // GTX 1080 Ti
    { 70, {},               96,  96,  80, 1530,  900,    6},  // V100
    { 72, {},               96,  96,   8, 1377,  137,  0.5},  // Jetson AGX Xavier
    { 75, turing,           64,  64,  40, 1590,  320,    4},  // T4
    { 80, ampere,          164, 163, 108, 1410, 1555,   40},  // A100
    { 86, ampere,          100,  99,  68, 1710,  760,    5},  // RTX 3080
    { 87, ampere,          164, 163,  16, 1300,  205,    4},  // Jetson AGX Orin
    { 89, ampere,          100,  99,  76, 2505,  717,   64},  // RTX 4080
    { 90, hopper,          228, 227, 132, 1750, 3352,   50},  // H100, at its clock under load
    {100, blackwell,       228, 227, 148, 1750, 8000,  126},  // B200
    {103, blackwell,       228, 227, 148, 1750, 8000,  126},  // B300
    {110, small_blackwell, 228, 227,  20, 1575,  273,   32},  // Jetson Thor
    {120, small_blackwell, 100,  99,  70, 2452,  896,   48},  // RTX 5070 Ti
};
// clang-format on

/// A version that is not listed counts as the one before it, though with no more shared memory than the small cards
/// have.
const Card& card_of(int version) { return *std::prev(std::ranges::upper_bound(cards, version, {}, &Card::version)); }

}  // namespace

Architecture Architecture::of(int version) {
  // This is the share of its memory's peak that a kernel reaches on an H100.
  constexpr double reachable = 0.827;
  Card card = card_of(version);
  if (card.version != version && card.shared_kib > 100)
    std::tie(card.shared_kib, card.shared_kib_per_block) = std::pair(100, 99);
  return {.version = version,
          .multiprocessors = card.multiprocessors,
          .shared_bytes = card.shared_kib * 1024,
          .shared_bytes_per_block = card.shared_kib_per_block * 1024,
          .rates = {card.megahertz, reachable * card.gigabytes_per_second * 1e3 / card.multiprocessors,
                    static_cast<int64_t>(card.l2_mib * (1 << 20))}};
}

Features Architecture::features() const {
  Features features = card_of(version).features;
  // No PTX that uses `wgmma` runs on another architecture.
  features.wgmma &= version == card_of(version).version && !portable;
  return features;
}

bool Architecture::multiplies(DType dtype) const {
  if (dtype == DType::f16) return features().mma;
  return features().bf16_and_tf32 && (dtype == DType::bf16 || (dtype == DType::f32 && allows_tf32));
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
